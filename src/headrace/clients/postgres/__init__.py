"""Connections to any PostgreSQL server, and its errors."""
