"""The generative models, and the network and optimiser that they share."""
