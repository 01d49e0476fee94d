"""The destinations: PostgreSQL tables, ClickHouse tables and exported files."""
