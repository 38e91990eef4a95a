"""A bundle's table of contents. Reading it needs no torch."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pydantic import BaseModel, ValidationError

from mckgc.model.errors import BundleError
from mckgc.model.system.replacing import claimed

FORMAT = "mckgc-bundle"
FORMAT_VERSION = 3
MANIFEST = "manifest.json"
SUMMARY = "summary.json"
REPORT = "report.html"


class Manifest(BaseModel):
    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    checksums: dict[str, str]
    """SHA-256 by file name, of every file but the report."""

    @property
    def version(self) -> str:
        """The hash of the model's content. The summary holds timings, so it is left out."""
        content = sorted(item for item in self.checksums.items() if item[0] != SUMMARY)
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_manifest(bundle: Path) -> Manifest:
    path = bundle / MANIFEST
    if not path.is_file():
        raise BundleError(f"{bundle} is not a bundle: it has no {MANIFEST}. `mckgc train` writes one.")
    try:
        fields = json.loads(path.read_bytes())
        if fields["format"] != FORMAT:
            raise BundleError(f"{path} is not the manifest of a bundle")
        if fields["format_version"] > FORMAT_VERSION:
            raise BundleError(
                f"{bundle} has bundle format {fields['format_version']}, and this release reads formats up to "
                f"{FORMAT_VERSION}. Upgrade mckgc."
            )
        return Manifest.model_validate(fields)
    except (ValueError, KeyError, TypeError, ValidationError):
        raise BundleError(f"{path} is damaged, or is not the manifest of a bundle") from None
    except OSError as error:
        raise BundleError(f"cannot read {path}: {error.strerror}") from None


@contextmanager
def destination(out: Path) -> Iterator[None]:
    """Refuses, before any work is done, a place where no bundle can be written. Other runs are kept from it."""
    with ExitStack() as held:
        try:
            held.enter_context(claimed(out))
            _check_replaceable(out)
        except OSError as error:
            raise BundleError(f"cannot write the bundle {out}: {error.strerror}") from None
        yield


def _check_replaceable(out: Path) -> None:
    """Refuses a path whose replacement would lose anything but an earlier bundle."""
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    try:
        own = {MANIFEST, REPORT, *read_manifest(out).checksums}
    except BundleError:
        raise BundleError(f"{out} exists and is not a bundle, so it will not be overwritten") from None
    if others := sorted(file.name for file in out.iterdir() if file.name not in own):
        raise BundleError(f"{out} holds {others[0]}, which is not part of a bundle, so it will not be overwritten")
