"""Finding the rules and links that the evidence follows."""
