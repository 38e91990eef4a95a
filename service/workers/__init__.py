"""The processes that serve: each one's server and model, and what they share."""
