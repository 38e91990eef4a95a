"""Finding the entities whose fused embeddings have the largest inner product with a query."""
