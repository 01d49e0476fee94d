"""Deciding the type of a column of text."""
