"""Reading a PostgreSQL table, view or query."""
