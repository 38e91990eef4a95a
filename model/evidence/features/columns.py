"""How a feature is declared."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

Records = NDArray[Any]
"""One record for each candidate, with a field for each feature. It starts as zeros."""


class Feature(NamedTuple):
    log_gain: float = 0
    """Counts and chances span orders of magnitude, so the re-ranker sees log(1 + gain × value). Zero means no log."""
    each: Sequence[str] = ()
    """Makes the field an array, with a value for each of these."""


PLAIN, COUNT = Feature(), Feature(log_gain=1)
