"""Learning MCKGC's weights."""
