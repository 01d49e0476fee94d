"""Printing a query's rows: a table on a terminal, CSV in a pipe."""

import csv
import sys
from collections.abc import Iterable, Sequence
from itertools import islice

import click
import psycopg2
from psycopg2.extensions import new_type, register_type, string_types

from headrace.cli.terminal import printable
from headrace.cli.wording import counted
from headrace.clients.postgres.connection import Cursor

_ROWS_ON_A_TERMINAL = 200
_WIDEST_CELL = 80
_NARROWEST_COLUMN = 16


def print_query(cursor: Cursor, query: str) -> None:
    """Run a query and print its rows, with the values in PostgreSQL's text format."""
    register_type(new_type(tuple(string_types), "AS_TEXT", lambda text, _: text), cursor)
    if not sys.stdout.isatty() and _copied(cursor, query):
        return
    cursor.execute(query)
    if cursor.description is None:
        click.echo(cursor.statusmessage, err=not sys.stdout.isatty())
    elif sys.stdout.isatty():
        print_table([column.name for column in cursor.description], islice(cursor, _ROWS_ON_A_TERMINAL))
        cut = f" The first {_ROWS_ON_A_TERMINAL} are shown: pipe the command to get all." * (
            cursor.rowcount > _ROWS_ON_A_TERMINAL
        )
        click.echo(f"{counted(cursor.rowcount, 'row')}.{cut}")
    else:
        csv.writer(sys.stdout, lineterminator="\n").writerows([[column.name for column in cursor.description], *cursor])


def _copied(cursor: Cursor, query: str) -> bool:
    """Stream the rows with COPY. Returns False, having run nothing, unless the SQL is a single query."""
    copy = f"COPY ({query.strip().rstrip(';')}\n) TO STDOUT (FORMAT csv, HEADER)"
    try:
        cursor.copy_expert(f"SET LOCAL extra_float_digits = 3; {copy}", sys.stdout.buffer)
    except (psycopg2.errors.SyntaxError, psycopg2.errors.FeatureNotSupported):
        return False
    return True


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows as a table or, if it is too wide for the terminal, with one line for each value."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console()
    names = [Text(printable(name)) for name in header]
    cells = [[Text("NULL", "dim") if value is None else Text(_cell(str(value))) for value in row] for row in rows]
    narrowest = sum(min(max(map(len, column)), _NARROWEST_COLUMN) + 3 for column in zip(names, *cells, strict=True))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=narrowest - 3 <= console.width)
    if table.show_header:
        for name in names:
            table.add_column(name, overflow="fold")
        for row in cells:
            table.add_row(*row)
    else:
        table.add_column(style="bold", overflow="fold")
        table.add_column(overflow="fold")
        for row in cells or [[Text()] * len(names)]:
            for name, cell in zip(names, row, strict=True):
                table.add_row(name, cell)
            table.add_row()
    console.print(table)


def _cell(text: str) -> str:
    return printable(text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 1] + "…")
