"""Delimited text: CSV and its relatives."""

from headrace.sources.files.formats.delimited.rows import read

__all__ = ["read"]
