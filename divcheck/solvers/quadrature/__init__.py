"""Divergences between laws on the line: laws in, brackets out."""
