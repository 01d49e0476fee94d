"""Searching all that a run leaves behind for a value that must not be there."""

SECRET = "SECRET"


def leaks(project, warehouse, *outcomes):
    """The places that hold the secret."""
    tables = warehouse.column(
        "SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname IN ('public', 'headrace')"
    )
    texts = {table: str(warehouse.rows(f"SELECT t::text FROM {table} t")) for table in tables}
    texts |= {path: str(path.read_bytes()) for path in project.root.glob("data/**/*") if path.is_file()}
    texts["outcome"] = str(outcomes)
    return [place for place, text in texts.items() if SECRET.lower() in text.lower()]
