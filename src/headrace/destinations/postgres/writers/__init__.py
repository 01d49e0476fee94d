"""The ways in which staged rows get into a table."""
