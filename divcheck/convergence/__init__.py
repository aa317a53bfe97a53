"""Rate studies: how fast the sample value approaches the population value."""
