"""Loading what the checks need, and storing their decision."""
