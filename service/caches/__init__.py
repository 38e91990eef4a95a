"""Answers that are kept, in a worker's memory and in Redis."""
