"""Who may call: API keys, and the separate admin key."""

from collections.abc import Iterable
from hmac import compare_digest

from pydantic import SecretStr

from mckgc.service.errors import UnauthorizedError


class Keys:
    def __init__(self, secrets: Iterable[SecretStr], name: str) -> None:
        self._keys = [secret.get_secret_value().encode() for secret in secrets]
        self._refusal = f"send {name} as `Authorization: Bearer KEY` or `X-API-Key: KEY`"

    def check(self, headers: Iterable[tuple[bytes, bytes]]) -> None:
        """Refuse a request that lacks a key. With no keys set, every request passes."""
        if not self._keys:
            return
        accepted = False
        for name, value in headers:
            if name == b"authorization" and value[:7].lower() == b"bearer ":
                value = value[7:].lstrip()
            elif name != b"x-api-key":
                continue
            # No early exit: the time taken says nothing of which key matched, or how nearly.
            for key in self._keys:
                accepted |= compare_digest(value, key)
        if not accepted:
            raise UnauthorizedError(self._refusal)
