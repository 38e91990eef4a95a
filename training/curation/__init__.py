"""What a curator reviews: the facts that may be wrong, and the entities that may be there twice."""
