"""A run: prepare the data, then fit a model to it."""
