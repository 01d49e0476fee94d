"""The limits past which a file is refused. They are set well above real files."""

from collections.abc import Collection

from headrace.errors import HeadraceError

MAX_RECORD_BYTES = 32 << 20
MAX_COLUMNS = 1_598
"""PostgreSQL's 1,600, less `_part` and `created_at`."""
MAX_CELLS = 20_000
"""The most cells in one row, including empty ones. A spreadsheet may save all its 16,384 columns."""
MAX_SPAN_PER_VALUE = 20
"""How many cells a sheet may span for each that holds a value, beyond the first FREE_SPAN_CELLS."""
FREE_SPAN_CELLS = 5_000_000
MAX_NESTING = 200
MAX_EXPANSION = 500
"""How many times its own size an archive may unpack to, beyond the first FREE_EXPANSION_BYTES."""
FREE_EXPANSION_BYTES = 256 << 20
MAX_PACKINGS = 4
"""The most layers of compression and archives."""


def require_few_columns(count: int, limit: int = MAX_COLUMNS) -> None:
    if count > limit:
        raise HeadraceError(f"it has {count:,} columns, and the limit is {MAX_COLUMNS:,}.", "Split it by columns.")


def require_small_expansion(size: int, packed_size: int) -> None:
    if size > FREE_EXPANSION_BYTES + MAX_EXPANSION * packed_size:
        raise HeadraceError(
            f"it unpacks to over {MAX_EXPANSION:,} times its size, which is the limit.",
            "If it is sound, unpack it first.",
        )


def require_compact(sheet: str, rows: Collection[int], columns: Collection[int], values: int) -> None:
    """Raise if a sheet is too sparse: calamine allocates every cell between its first value and its last.

    `rows` and `columns` count from 0, and hold at least the first and the last that have a value.
    """
    span = values and (max(columns) - min(columns) + 1) * (max(rows) - min(rows) + 1)
    if span > FREE_SPAN_CELLS + MAX_SPAN_PER_VALUE * values:
        from xlsxwriter.utility import xl_col_to_name

        raise HeadraceError(
            f"the sheet {sheet} reaches to column {xl_col_to_name(max(columns))} and row {max(rows) + 1:,},"
            " but is nearly empty.",
            "Delete the cells far from its table.",
        )


def record_too_long(line: int) -> HeadraceError:
    return HeadraceError(
        f"the record at line {line} is longer than the limit of {MAX_RECORD_BYTES >> 20} MB.",
        "Look there for a quote that is never closed.",
    )
