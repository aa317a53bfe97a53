"""The main job: does a model match the data, where does it miss, and what to train with."""
