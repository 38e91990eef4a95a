"""A graph's ids and facts, as arrays of row numbers."""
