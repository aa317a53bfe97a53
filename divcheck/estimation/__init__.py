"""Values, tails and tests, from samples and from laws."""
