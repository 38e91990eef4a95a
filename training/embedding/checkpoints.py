"""What `--resume` goes on from: a hidden folder beside the bundle, removed once the bundle is written.

A checkpoint's name holds a mark made from its run's data and settings, so that no other run can take it for its own.
Several processes each write a part with their own rows. Once all have, the first writes the list of those parts.
"""

import hashlib
import json
import os
import shutil
import time
import zipfile
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any, Literal

import torch

from mckgc.model.errors import BundleError, DataError, MckgcError, SettingsError
from mckgc.model.system.scratch import joined
from mckgc.training.log import Log
from mckgc.training.processes import Processes
from mckgc.training.settings import TrainSettings, load_settings

Resume = bool | Literal["if-same"]
"""True refuses an interrupted run whose data or settings differ, and "if-same" then starts afresh."""

_DATA, _SETTINGS = "data.sha256", "settings.json"
# These say where and how a run proceeds, not what it learns, so a resumed run may change them.
_INCIDENTAL = {"device", "checkpoint_seconds"}
# The tensors of a state that start with a row for each of its entities.
_BY_ENTITY = ("learner", "structure"), ("learner", "sums"), ("average", 0), ("average", 1), ("best", 0), ("best", 1)

State = dict[str, Any]


def fingerprint(parts: Iterable[Iterable[bytes | memoryview]]) -> str:
    """Each part comes in pieces, which may be cut anywhere."""
    digest = hashlib.sha256()
    for part in parts:
        own = hashlib.sha256()
        for piece in part:
            own.update(piece)
        digest.update(own.digest())
    return digest.hexdigest()


def _resharded(parts: list[tuple[int, State]], own: slice) -> State:
    """The state of the rows `own`, from parts that cover them. Each comes with its first row."""
    state, sizes = parts[0][1], [len(part["learner"]["structure"]) for _, part in parts]
    if (parts[0][0], sizes) != (own.start, [own.stop - own.start]):
        for group, name in _BY_ENTITY:
            rows = [
                part[group][name][:size][max(0, own.start - start) : max(0, own.stop - start)]
                for (start, part), size in zip(parts, sizes, strict=True)
            ]
            rest = state[group][name][sizes[0] :]
            state[group][name] = torch.from_numpy(joined(each.numpy() for each in (*rows, rest)))
    return state


def _parts(name: str, state: State | None) -> dict[str, tuple[int, int]]:
    """The files that make up the checkpoint `name`, with the entities that each one has."""
    return {} if state is None else state.get("parts") or {name: (0, len(state["learner"]["structure"]))}


def _folder(out: Path) -> Path:
    out = out.resolve()
    return out.with_name(f".{out.name}.checkpoint")


def interrupted_settings(out: Path) -> dict[str, Any] | None:
    """None when no run that wrote to `out` was interrupted."""
    path = _folder(out) / _SETTINGS
    try:
        return dict(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return None
    except (ValueError, TypeError):
        raise SettingsError(f"{path} is damaged; train again without --resume") from None


class Checkpoints:
    def __init__(self, out: Path, settings: TrainSettings, resume: Resume, log: Log, processes: Processes) -> None:
        self.folder = _folder(out)
        self._out, self._settings, self._resume, self._log = out, settings, resume, log
        self._processes, self._last, self._mark = processes, time.monotonic(), ""

    def begin(self, data: Callable[[], str]) -> None:
        """`data` gives the first process the fingerprint of the graph and its features."""
        self._mark = self._processes.on_first(lambda: self._begin(data()))

    def _begin(self, data: str) -> str:
        try:
            resuming = self._resume and self._follows_interrupted_run(data)
        except MckgcError:
            if self._resume is True:
                raise
            self._log.say("The interrupted run had other data or settings, so this one starts afresh")
            resuming = False
        if resuming:
            recorded = (self.folder / _SETTINGS).read_text("utf-8")
        else:
            recorded = self._settings.model_dump_json(exclude=_INCIDENTAL)
            self.clear()
            self._write(_DATA, data)
            self._write(_SETTINGS, recorded)
        return fingerprint([[data.encode()], [recorded.encode()]])[:12]

    def _follows_interrupted_run(self, data: str) -> bool:
        if (recorded := interrupted_settings(self._out)) is None:
            return False
        if (self.folder / _DATA).read_bytes() != data.encode():
            raise DataError("the data has changed since the interrupted run; train again without --resume")
        # Parsed, so that a setting added since the run began counts as its default.
        before = load_settings(None, recorded).model_dump()
        for name, value in self._settings.model_dump(exclude=_INCIDENTAL).items():
            if value != before[name]:
                raise SettingsError(
                    f"the settings differ from the interrupted run's, whose {name} was {before[name]}; "
                    "train again without --resume"
                )
        return True

    def _write(self, name: str, content: str | State) -> None:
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

    def _marked(self, stage: str) -> Path:
        return self.folder / f"{stage}.{self._mark}.pt"

    def _unmarked(self, stage: str) -> Path:
        return self.folder / f"{stage}.pt"

    def save_if_due(self, stage: str, state: State, own: slice) -> None:
        """`own` are the entities whose rows the state has."""
        processes, whole = self._processes, self._marked(stage)
        if not processes.on_first(lambda: time.monotonic() - self._last >= self._settings.checkpoint_seconds):
            return
        parts = {}
        if processes.size > 1:
            name = f"{whole.stem}.epoch-{len(state['history'])}.rows-{own.start}-{own.stop}.{processes.rank}.part"
            self._write(name, state)
            state = {"parts": (parts := dict(processes.from_each((name, (own.start, own.stop)))))}
        processes.on_first(lambda: self._write(whole.name, state))
        for path in self.folder.glob(f"{whole.stem}.*.part"):
            if path.name not in parts:
                path.unlink(missing_ok=True)
        self._last = time.monotonic()

    def load(self, stage: str, own: slice) -> State | None:
        """The state of the entities `own`, however many processes wrote it."""
        read, whole = cache(self._read), self._marked(stage)
        if not (files := self._processes.on_first(lambda: _parts(whole.name, read(whole)))):
            return None
        needed = [name for name, (start, stop) in files.items() if start < own.stop and own.start < stop] or [*files]
        missing = self._processes.from_each([name for name in needed if not (self.folder / name).exists()])
        if any(missing) and self._resume is True:
            rank, (name, *_) = next(each for each in enumerate(missing) if each[1])
            raise BundleError(
                f"process {rank} does not find {self.folder / name}. Nothing was changed. Give each machine the "
                "ranks that it had, or put the files of all in one folder that each can read"
            )
        parts = [(files[name][0], part) for name in needed if (part := read(self.folder / name))]
        if not all(self._processes.from_each(len(parts) == len(needed))):
            self._log.say(f"A part of the checkpoint of {stage} is missing or damaged, so it is learned again")
            return None
        self._log.say(f"{stage} goes on after epoch {len(parts[0][1]['history'])}")
        return _resharded(parts, own)

    def _read(self, path: Path) -> State | None:
        if not path.exists():
            return None
        try:
            # torch writes a checksum for each tensor, and does not check it.
            with zipfile.ZipFile(path) as archive:
                whole = archive.testzip() is None
        except (zipfile.BadZipFile, EOFError):
            whole = False
        if not whole:
            self._log.say(f"The checkpoint {path} is damaged, so its stage is learned again")
        return torch.load(path, "cpu", weights_only=True, mmap=True) if whole else None

    def has_unmarked(self, stage: str) -> bool:
        """Earlier releases did not mark a checkpoint, and let two runs write to one folder."""
        return self._unmarked(stage).exists() and not self._marked(stage).exists()

    def adopt(self, stage: str, first_loss: float) -> None:
        """An unmarked checkpoint is this run's own if it began with the very loss that this run begins with."""
        unmarked, marked = self._unmarked(stage), self._marked(stage)
        if (state := self._read(unmarked)) is None:
            return
        if state["history"][0]["loss"] == first_loss:
            unmarked.rename(marked)
        elif self._resume is True:
            raise DataError(
                f"{unmarked} is from an earlier release, and may be another run's: its first epoch came out otherwise "
                "here, as it also can on other hardware. Nothing was changed. If no other run wrote to this --out "
                f"meanwhile, rename it to '{marked.name}' and resume; if one did, train again without --resume"
            )

    def clear(self) -> None:
        # Without its settings, a half-removed folder counts as no run at all.
        (self.folder / _SETTINGS).unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)
