"""Numerical solvers: arrays in, brackets out."""
