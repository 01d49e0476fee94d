"""JSON and JSON Lines: each object is a row, and what is nested in it becomes jsonb."""

from headrace.sources.files.formats.json.shapes import read

__all__ = ["read"]
