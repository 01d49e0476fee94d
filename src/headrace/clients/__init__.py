"""Talking to servers: PostgreSQL and HTTP."""
