"""`headrace inspect`."""

import json
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from headrace.cli.file_options import file_options, places
from headrace.cli.terminal import printable
from headrace.cli.wording import counted, shortened
from headrace.cli.workspace import Workspace

if TYPE_CHECKING:
    from headrace.cli.inspection import Inspection

_WIDEST_VALUE = 28
_DECLARED_AS = {
    "text": "Text",
    "smallint": "Integer",
    "integer": "Integer",
    "bigint": "Integer",
    "numeric": "Money",
    "real": "Number",
    "double precision": "Number",
    "boolean": "Boolean",
    "date": "Date",
    "timestamp without time zone": "Timestamp",
    "timestamp with time zone": "Timestamp",
    "jsonb": "Json",
}


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--rows", type=click.IntRange(min=1), default=3, help="How many first and last rows to show: 3.")
@file_options
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
@click.pass_obj
def inspect(workspace: Workspace, /, files: tuple[str, ...], rows: int, reading: dict[str, Any], as_json: bool) -> None:
    """Tell what is in a file, as a load would read it, or in a checkpoint.

    It needs no warehouse. The exit status is 1 if a load would fail.

    \b
    Example:
      headrace inspect orders.csv
    """
    from headrace.cli.checkpoint_inspection import inspect_checkpoint
    from headrace.cli.inspection import inspect_files
    from headrace.sources.files import Files

    _ = workspace.project  # loads its settings, which may hold a bucket's keys
    checkpoint = inspect_checkpoint(Path(files[0]), rows) if len(files) == 1 else None
    found = checkpoint or inspect_files(Files(places(files), **reading), rows)
    found.declaration = _declaration(found.columns)
    click.echo(json.dumps(asdict(found), indent=2) if as_json else printable("\n".join(_lines(found))))
    for problem in found.problems:
        click.echo(printable(f"A load would fail: {problem}"), err=True)
    raise click.exceptions.Exit(1 if found.problems else 0)


def _declaration(columns: Sequence[dict[str, Any]]) -> str:
    """The `columns` to paste. It omits columns with no values, and types that cannot be declared, such as `time`."""
    types = {
        column["name"]: column.get("suggested_type") or _DECLARED_AS.get(column["type"].partition("(")[0])
        for column in columns
        if column["type"] != "text" or column["missing"] < column["rows"]
    }
    return "columns = {\n" + "".join(f'    "{name}": {type_}(),\n' for name, type_ in types.items() if type_) + "}"


def _lines(found: "Inspection") -> Iterator[str]:
    yield found.file
    if found.tables:
        yield from (f"  {name}" for name in found.tables)
        yield f"\nIt has the last change of {counted(len(found.tables), 'table')}. Inspect one by its folder:"
        yield f"  headrace inspect {shlex.quote(str(Path(found.file, found.tables[0])))}"
        return
    yield from _aligned([[label, value] for label, value in _facts(found) if value])
    if found.columns:
        yield "\nColumns"
        yield from _aligned(
            [["name", "type", "missing", "range", "samples"], *(_column(c, found) for c in found.columns)]
        )
    names = [column["name"] for column in found.columns]
    last = found.last_rows[max(0, len(found.first_rows) + len(found.last_rows) - found.rows) :]
    for title, rows in (("First rows", found.first_rows), ("Last rows", last)):
        if rows:
            yield f"\n{title}"
            yield from _aligned([names, *([_short(row.get(name)) for name in names] for row in rows)])
    if found.rejected:
        yield f"\nRejected: {found.rejected:,}"
        yield from _aligned([[f"{count:,}", reason] for reason, count in list(found.reasons.items())[:10]])
        yield ""
        yield from _aligned([_reject(reject, found) for reject in found.first_rejects])
    if found.nulled:
        yield f"\nMade NULL: {sum(found.nulled.values()):,}"
        yield from _aligned([[f"{count:,}", reason] for reason, count in list(found.nulled.items())[:10]])
    if found.notes:
        yield "\nNotes"
        yield from (f"  {note}" for note in found.notes)
    if found.columns:
        yield f"\n{found.declaration}"


def _facts(found: "Inspection") -> Iterator[tuple[str, str]]:
    layout = found.layout
    packings = "".join(f", in {packing}" for packing in reversed(layout.get("packed_in", [])))
    yield "format", layout["format"] + packings if "format" in layout else ""
    if "delimiter" in layout:
        dialect = [f"delimiter {layout['delimiter']!r}", f"quote {layout['quote']}", layout["encoding"]]
        dialect += [f"{layout['line_end']} line ends"] if "line_end" in layout else []
        yield (
            "dialect",
            ", ".join(dialect + ["backslash escapes"] * layout["backslash"] + ["padded"] * layout["padded"]),
        )
    yield "sheet", f"{layout['sheet']} (of {', '.join(layout['sheets'])})" if "sheet" in layout else ""
    if "header_line" in layout:
        yield "header", f"line {layout['header_line']}" if layout["header_line"] else "none"
    yield "size", f"{found.bytes:,} bytes" + f" in {found.files:,} files" * (found.files > 1)
    yield "rows", f"{found.rows:,}" + f", and {found.rejected:,} rejected" * bool(found.rejected)
    if found.truncated or not found.problems:
        whole = "no" if layout.get("last_line_ended", True) else "no sign of it, but the last line has no line end"
        yield "truncated", "yes" if found.truncated else whole


def _column(column: dict[str, Any], found: "Inspection") -> list[str]:
    missing = f"{column['missing']:,} ({column['missing'] / found.rows:.0%})" if column["missing"] else "0"
    ends = f"{_short(column['min'])} to {_short(column['max'])}" if "min" in column else ""
    return [column["name"], column["type"], missing, ends, " | ".join(map(_short, column["samples"]))]


def _reject(reject: dict[str, Any], found: "Inspection") -> list[str]:
    place = f"{reject['part']}, " * (found.files > 1) + (f"line {reject['line']}" if reject["line"] else "")
    return [place, reject["reason"], shortened(json.dumps(reject["original"], ensure_ascii=False), 70)]


def _short(text: str | None) -> str:
    return "NULL" if text is None else shortened(text, _WIDEST_VALUE)


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return (("  " + "  ".join(map(str.ljust, row, widths))).rstrip() for row in rows)
