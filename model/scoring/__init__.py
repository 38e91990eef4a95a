"""The models that turn evidence into scores and probabilities."""
