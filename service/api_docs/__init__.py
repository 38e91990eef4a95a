"""`/docs` and `/openapi.json`, with examples from the graph that is being served."""
