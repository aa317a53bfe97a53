"""Figures. Each function draws on a matplotlib Axes."""
