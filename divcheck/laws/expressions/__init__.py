"""Densities that are SymPy expressions. Nothing here is loaded until one is given."""
