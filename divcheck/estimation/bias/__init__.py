"""The bias of a sample value, and a lower confidence bound from simple critics."""
