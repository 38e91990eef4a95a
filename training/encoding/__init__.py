"""Encoding a graph's text and images."""
