"""Text and images as vectors."""
