"""What a trained model is, and how it answers."""

from typing import TYPE_CHECKING, Any

from mckgc.model.errors import MckgcError

if TYPE_CHECKING:
    from mckgc.model.predictor import Predictor

__all__ = ["MckgcError", "Predictor"]


def __getattr__(name: str) -> Any:
    # Lazy, so that the HTTP client and `mckgc --help` do not wait for torch.
    if name == "Predictor":
        from mckgc.model.predictor import Predictor

        return Predictor
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
