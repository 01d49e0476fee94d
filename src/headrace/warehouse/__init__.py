"""The warehouse: connecting to it, and the records that Headrace keeps in its schema `headrace`."""
