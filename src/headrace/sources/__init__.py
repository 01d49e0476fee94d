"""The sources: files, databases, websites and functions."""
