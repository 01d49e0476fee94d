"""Workbooks: xlsx, xlsb, xls and ods. Cells are read as text, so a sheet gives what its CSV would."""

from headrace.sources.files.formats.excel.book import read

__all__ = ["read"]
