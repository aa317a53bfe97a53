"""One test of model = data, which looks at the rows in several views."""
