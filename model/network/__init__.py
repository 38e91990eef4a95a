"""MCKGC itself."""
