"""A graph in memory, and its splits."""
