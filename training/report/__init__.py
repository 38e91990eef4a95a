"""A training run's summary as an HTML page."""
