"""The algorithms of Chen et al., with their settings. A pair differs in the proximal alone."""
