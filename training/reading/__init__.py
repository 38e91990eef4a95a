"""Users' files and tables to a `Graph`. Nothing is guessed at the cost of an id, or dropped in silence."""

from mckgc.training.reading.sources import read_graph

__all__ = ["read_graph"]
