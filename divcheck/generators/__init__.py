"""Particle flows, generative models and their scores."""
