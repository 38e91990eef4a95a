"""What `--resume` goes on from: a hidden folder beside the bundle, removed once the bundle is written."""

import hashlib
import os
import shutil
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from mckgc.model.errors import BundleError, DataError, SettingsError

_DATA, _SETTINGS = "data.sha256", "settings.json"


def fingerprint(parts: Iterable[bytes | memoryview]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(hashlib.sha256(part).digest())
    return digest.hexdigest()


class Checkpoints:
    def __init__(self, out: Path, seconds: float) -> None:
        out = out.resolve()
        self.folder = out.with_name(f".{out.name}.checkpoint")
        self._seconds, self._last = seconds, time.monotonic()

    def settings(self) -> str | None:
        """The interrupted run's settings, as JSON; None when there is no such run."""
        path = self.folder / _SETTINGS
        return path.read_text("utf-8") if path.exists() else None

    def begin(self, data: str, settings: str, resume: bool) -> None:
        if resume and self.settings():
            if (self.folder / _DATA).read_text("utf-8") != data:
                raise DataError("the data has changed since the interrupted run; train again without --resume")
            if self.settings() != settings:
                raise SettingsError("the settings differ from the interrupted run's; train again without --resume")
            return
        self.clear()
        self._write(_DATA, data)
        self._write(_SETTINGS, settings)

    def _write(self, name: str, content: str | dict[str, Any]) -> None:
        partial = self.folder / f"{name}.partial"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                file.write(content.encode()) if isinstance(content, str) else torch.save(content, file)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.folder / name)
        except (OSError, RuntimeError) as error:
            # torch wraps a full disk's OSError in a RuntimeError about its archive.
            raise BundleError(f"cannot write a checkpoint in {self.folder}: {error.__context__ or error}") from None

    def save_if_due(self, stage: str, state: dict[str, Any]) -> None:
        if time.monotonic() - self._last >= self._seconds:
            self._write(f"{stage}.pt", state)
            self._last = time.monotonic()

    def load(self, stage: str) -> dict[str, Any] | None:
        path = self.folder / f"{stage}.pt"
        return torch.load(path, "cpu", weights_only=True) if path.exists() else None

    def clear(self) -> None:
        # Without its settings, a half-removed folder counts as no run at all.
        (self.folder / _SETTINGS).unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)
