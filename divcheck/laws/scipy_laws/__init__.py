"""The laws of `scipy.stats`, trusted only as far as they are accurate."""
