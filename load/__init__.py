"""The table that each data set fills."""
