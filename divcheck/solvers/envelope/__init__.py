"""The MMD-Moreau envelope of an f-divergence."""
