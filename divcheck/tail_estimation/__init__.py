"""Tail indices from data."""
