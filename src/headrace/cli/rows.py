"""Printing a query's rows: a table on a terminal, CSV in a pipe."""

import csv
import sys
from collections.abc import Iterable, Sequence
from itertools import islice

import click
import psycopg2
from psycopg2.extensions import new_type, register_type, string_types

from headrace.cli.summary import printable
from headrace.cli.wording import counted
from headrace.warehouse.connection import Cursor

_ROWS_ON_A_TERMINAL = 200
_WIDEST_CELL = 80


def print_query(cursor: Cursor, query: str) -> None:
    """Values print as PostgreSQL spells them."""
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
    """COPY streams in flat memory, but takes only a single query. It refuses anything else before running it."""
    try:
        cursor.copy_expert(f"COPY ({query.strip().rstrip(';')}\n) TO STDOUT (FORMAT csv, HEADER)", sys.stdout.buffer)
    except (psycopg2.errors.SyntaxError, psycopg2.errors.FeatureNotSupported):
        return False
    return True


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in header:
        table.add_column(Text(printable(name)), overflow="fold")
    for row in rows:
        table.add_row(*(Text("NULL", "dim") if value is None else Text(_cell(str(value))) for value in row))
    Console().print(table)


def _cell(text: str) -> str:
    return printable(text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 1] + "…")
