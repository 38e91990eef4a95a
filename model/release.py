"""This software's version, readable without an install."""

RELEASE = "0.1.0"
