"""Whether a bundle is still what training would give: the same data, settings and software."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from mckgc.model.bundle.manifest import checksum, read_manifest
from mckgc.model.errors import BundleError
from mckgc.model.system.version import code_hash


class Freshness:
    """The inputs are read when this is made, so that a change during training is seen the next time."""

    def __init__(self, data: Path, bundle: Path, settings: Mapping[str, object], config: Path | None) -> None:
        self._bundle = bundle.resolve()
        # A bundle is never changed once written, so the record lies beside it.
        self._record = self._bundle.with_name(f".{self._bundle.name}.trained-on")
        inputs = {
            "data": self._checksums(data),
            "config": config and checksum(config),
            "settings": settings,
            "software": code_hash("mckgc.training.pipeline"),
        }
        self._inputs = hashlib.sha256(json.dumps(inputs, sort_keys=True, default=str).encode()).hexdigest()

    def is_current(self) -> bool:
        """A damaged bundle is not current: training again mends it."""
        try:
            listed = read_manifest(self._bundle).checksums.items()
            return self._record.read_bytes() == self._expected() and all(
                checksum(self._bundle / name) == digest for name, digest in listed
            )
        except (FileNotFoundError, BundleError):
            return False

    def record(self) -> None:
        self._record.write_bytes(self._expected())

    def _expected(self) -> bytes:
        return f"inputs {self._inputs}\nmodel {read_manifest(self._bundle).version}\n".encode()

    def _checksums(self, data: Path) -> dict[str, str]:
        from mckgc.training.reading.files import MAPPING_FILE  # Too slow to import for `train --help`.

        if data.name == MAPPING_FILE:
            data = data.parent
        if not data.is_dir():
            described = data.with_name(MAPPING_FILE)
            return {path.name: checksum(path) for path in (data, *[described] * described.is_file())}
        folder = data.resolve()
        return {str(path.relative_to(folder)): checksum(path) for path in self._files(folder)}

    def _files(self, folder: Path) -> Iterator[Path]:
        """Leaves out version control, and the bundle with its hidden companions, which may lie in here."""

        def is_data(path: Path) -> bool:
            is_ours = path == self._bundle or path.name.startswith(f".{self._bundle.name}.")
            return not is_ours and path.name != ".git"

        for parent, folders, names in os.walk(folder):
            folders[:] = [name for name in folders if is_data(Path(parent, name))]
            paths = (Path(parent, name) for name in names)
            yield from (path for path in paths if is_data(path) and path.is_file())
