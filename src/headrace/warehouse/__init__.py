"""The warehouse: reaching it, and the records that Headrace keeps in its schema `headrace`."""
