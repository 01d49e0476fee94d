"""What text files and sheets share: rows of text under a header, some of which are not data."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from headrace.basics.batches import flat
from headrace.basics.names import distinct_headers
from headrace.basics.parts import Reject
from headrace.basics.types import tagged
from headrace.sources.base import Piece, Rows


def grid_rows(cells: pa.Table, lines: pa.Array, names: Sequence[str], part: int, separator: str) -> list[Piece]:
    """Rows and rejects from columns of text, of which there are at least as many as `names`. Empty rows are dropped."""
    pieces: list[Piece] = []
    headers = distinct_headers(names)
    dropped = _all_match([flat(column) for column in cells.columns], [""] * cells.num_columns)
    odd = {}
    if len(names) > 1 and any(names):
        odd["the row repeats the header"] = _all_match([flat(column) for column in cells.columns], names)
    for column in cells.columns[len(names) :]:
        if column.null_count < len(column):
            beyond = pc.indices_nonzero(pc.not_equal(pc.utf8_trim_whitespace(flat(column)), "")).to_pylist()
            odd.setdefault("the row has values beyond the last column of the header", set()).update(beyond)
    for reason, rows in odd.items():
        if places := sorted(rows - dropped):
            originals = zip(*(column.to_pylist() for column in cells.take(places).columns), strict=True)
            pieces += map(
                Reject,
                [part] * len(places),
                lines.take(places).to_pylist(),
                [reason] * len(places),
                map(list, originals),
            )
            dropped |= rows
    schema = pa.schema(tagged(pa.field(header, pa.string()), untyped=separator) for header in headers)
    data = pa.Table.from_arrays(cells.columns[: len(names)], schema=schema)
    if dropped:
        keep = pc.invert(pc.is_in(lines, lines.take(list(dropped))))
        data, lines = data.filter(keep), lines.filter(keep)
    return [Rows(data, part, lines), *pieces]


def _all_match(columns: Sequence[pa.Array], texts: Sequence[str]) -> set[int]:
    """The rows whose cells are these texts, apart from spaces. The first column alone rules most rows out."""
    first = columns[0]
    maybe = pc.equal(first, texts[0]) if texts[0] else pc.less(first, "!").fill_null(True)
    rows = pc.indices_nonzero(maybe) if maybe.true_count else None
    for column, text in zip(columns, texts, strict=False):
        if rows is None or not len(rows):
            return set()
        rows = rows.filter(pc.equal(pc.utf8_trim_whitespace(column.take(rows)).fill_null(""), text))
    return set() if rows is None else set(rows.to_pylist())
