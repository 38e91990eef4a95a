"""From a graph's files to a bundle: reading, fitting, evaluating, curating, updating."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mckgc.training.bulk.discover import discover
    from mckgc.training.curation.audit import audit
    from mckgc.training.curation.duplicates import duplicates
    from mckgc.training.drafting.pipeline import init
    from mckgc.training.evaluation import evaluate
    from mckgc.training.pipeline import train
    from mckgc.training.settings import TrainSettings
    from mckgc.training.updating.pipeline import update

__all__ = ["TrainSettings", "audit", "discover", "duplicates", "evaluate", "init", "train", "update"]
_MODULES = {
    "TrainSettings": "settings",
    "audit": "curation.audit",
    "discover": "bulk.discover",
    "duplicates": "curation.duplicates",
    "evaluate": "evaluation",
    "init": "drafting.pipeline",
    "train": "pipeline",
    "update": "updating.pipeline",
}


def __getattr__(name: str) -> Any:
    # Lazy, so that reading and checking a graph do not wait for torch.
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
