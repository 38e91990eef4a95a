"""What `mckgc serve` can be told. Each setting is also an environment variable, `MCKGC_<NAME>`."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AliasChoices, Field, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from mckgc.model.schema.batches import DEFAULT_MAX_ANSWERS
from mckgc.model.schema.requests import MAX_K

MEBIBYTE = 2**20


class ServeSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="MCKGC_",
        # Compose passes a variable that the user left unset as an empty one.
        env_ignore_empty=True,
        extra="forbid",
        hide_input_in_errors=True,
        populate_by_name=True,
    )

    bundle: Path = Field(description="The bundle folder to serve.")
    host: str = Field("127.0.0.1", min_length=1, description="The address to listen on.")
    port: int = Field(8000, ge=0, le=65535, description="The port to listen on; 0 takes a free one.")
    workers: int = Field(1, ge=1, le=256, description="Server processes. They share the model's big arrays.")
    device: str = Field("auto", description="auto, cpu, cuda or cuda:N.")
    index: Literal["auto", "exact", "faiss", "approximate"] = Field(
        "auto", description="How candidates are searched; auto is exact wherever exact is fast enough."
    )
    api_keys: Annotated[list[SecretStr], NoDecode] = Field(
        [],
        # The singular is read too: a slip of one letter must not leave the service open.
        validation_alias=AliasChoices("MCKGC_API_KEYS", "MCKGC_API_KEY"),
        description="Keys that callers must present, separated by commas. With none, anyone may call.",
    )
    admin_key: SecretStr | None = Field(None, description="The key for /admin/reload, which is off without one.")
    cache_mb: float = Field(64, ge=0, description="Each worker's own cache of answers, in MiB; 0 turns it off.")
    redis_url: str | None = Field(None, repr=False, description="A Redis to share cached answers through.")
    redis_timeout: float = Field(0.025, gt=0, le=10, description="Seconds that a request may wait for Redis.")
    redis_ttl: int = Field(3600, ge=1, description="Seconds that Redis keeps an answer.")
    max_body_mb: float = Field(8, gt=0, description="The largest request body, in MiB.")
    max_answers: int = Field(
        DEFAULT_MAX_ANSWERS, ge=MAX_K, description="The most predictions that one batch may ask for: the sum of its k."
    )
    client_timeout: float = Field(
        60, gt=0, description="Seconds that a client may take over a request's head or body, or go without reading."
    )
    max_queue: int = Field(512, ge=1, description="Small requests that may wait in a worker before a 429.")
    deadline: float = Field(10, gt=0, description="Seconds that a request may wait for its turn before a 429.")
    drain_timeout: int = Field(25, ge=1, description="Seconds that SIGTERM allows requests under way to finish.")
    watch: bool = Field(False, description="Reload when the bundle folder is replaced.")
    warm_encoders: bool = Field(True, description="Load the encoders that are on disk before a request needs them.")
    access_log: bool = Field(True, description="Log a line for each request.")

    @property
    def max_body_bytes(self) -> int:
        return int(self.max_body_mb * MEBIBYTE)

    @field_validator("api_keys", mode="before")
    @classmethod
    def _split_keys(cls, keys: object) -> object:
        return [key.strip() for key in keys.split(",")] if isinstance(keys, str) else keys

    @field_validator("redis_url")
    @classmethod
    def _is_redis_url(cls, url: str | None) -> str | None:
        if url and not url.startswith(("redis://", "rediss://", "unix://")):
            raise ValueError("a Redis URL starts with redis://, rediss:// or unix://")
        return url or None

    @model_validator(mode="after")
    def _keys_are_usable(self) -> Self:
        for secret in [*self.api_keys, *([] if self.admin_key is None else [self.admin_key])]:
            key = secret.get_secret_value()
            if not key or not all("!" <= character <= "~" for character in key):
                raise ValueError("a key is one or more printable ASCII characters, without spaces")
        if self.admin_key in self.api_keys:
            raise ValueError("the admin key must differ from every API key")
        return self
