"""Putting a query's candidates in order."""
