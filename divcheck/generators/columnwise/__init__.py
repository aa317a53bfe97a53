"""The model behind `auto`: each column by its own quantiles, given the columns before it."""
