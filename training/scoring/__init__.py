"""Fitting the re-ranker and the probabilities on held-out facts."""
