"""This software's version, and the hash of its code, which every cache is keyed by."""

import hashlib
import re
from functools import cache
from pathlib import Path

VERSION = "0.2.0"

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"from mckgc\.([\w.]+) import (\([^)]*\)|.*)")


@cache
def _source(module: str) -> str:
    """Empty for a name that is not a module."""
    path = _ROOT.joinpath(*module.split("."))
    files = (path.with_suffix(".py"), path / "__init__.py")
    return next((file.read_text("utf-8") for file in files if file.is_file()), "")


@cache
def code_hash(module: str) -> str:
    """The hash of a module's source, and of all the modules of ours that it imports, directly or not."""
    sources, waiting = {}, {module.removeprefix("mckgc.")}
    while waiting:
        name = waiting.pop()
        sources[name] = _source(name)
        for parent, names in _IMPORT.findall(sources[name]):
            waiting |= {parent, *(f"{parent}.{child}" for child in re.findall(r"\b[a-z]\w*", names))} - sources.keys()
    return hashlib.sha256("".join(sorted(sources.values())).encode()).hexdigest()[:12]
