"""Drafts a `graph.toml` from a look at the data. Only here is anything guessed, and the user sees each guess."""
