"""Bringing one pipeline's destination up to date. Start at `job.py`."""
