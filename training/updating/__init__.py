"""Changing a bundle's graph without training from scratch."""
