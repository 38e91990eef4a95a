"""Tables, databases and exports, read as a `graph.toml` describes them."""
