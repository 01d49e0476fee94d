"""The limits past which a file is refused. They are set well above real files."""

MAX_RECORD_BYTES = 32 << 20
MAX_COLUMNS = 1_598
"""PostgreSQL's 1,600, less `_part` and `created_at`."""
MAX_EXPANSION = 1_000
"""How many times its own size an archive may unpack to, beyond the first FREE_EXPANSION_BYTES."""
FREE_EXPANSION_BYTES = 256 << 20
