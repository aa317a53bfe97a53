"""Scores of generated samples on their tails."""
