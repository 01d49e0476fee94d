"""`headrace sql`."""

import re
import signal
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

import click

from headrace.cli.workspace import Workspace
from headrace.errors import HeadraceError, UsageError

if TYPE_CHECKING:
    from headrace.clients.postgres.connection import Cursor

_QUOTE_OR_COMMENT = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?\*/) | \b[eE]'(?:\\.|[^'\\])*'? | '[^']*'? | "[^"]*"?
    | (?P<tag>\$\w*\$).*?(?:(?P=tag)|\Z)""",
    re.DOTALL | re.VERBOSE,
)
_TABLES = """
    SELECT table_schema AS schema, table_name AS name FROM information_schema.tables
    WHERE table_schema NOT IN ('pg_catalog', 'information_schema') ORDER BY table_schema = 'headrace', 1, 2
"""


@click.command()
@click.argument("query", required=False)
@click.pass_obj
def sql(workspace: Workspace, query: str | None) -> None:
    """Run SQL in the warehouse. Rows print as a table, or as CSV when piped.

    With no QUERY it reads standard input, or prompts on a terminal.

    \b
    Example:
      headrace sql "SELECT * FROM sales LIMIT 5"
      headrace sql "SELECT * FROM sales" > sales.csv
    """
    from headrace.clients.postgres.connection import Cursor, connect
    from headrace.warehouse.access import WAREHOUSE, warehouse_address

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with closing(connect(warehouse_address(workspace.project), WAREHOUSE)) as connection:
        cursor = connection.cursor(cursor_factory=Cursor)  # a plain one: the user's SQL has the user's settings
        if query is None and sys.stdin.isatty():
            _prompt(cursor)
        else:
            _execute(cursor, sys.stdin.read() if query is None else query)


def _prompt(cursor: "Cursor") -> None:
    import readline  # noqa: F401 - gives input() its editing and history

    click.echo("End a statement with a semicolon. \\dt lists the tables, and Ctrl-D leaves.")
    statement = ""
    while True:
        try:
            statement += input("     ...> " if statement else "headrace> ") + "\n"
            if statement.strip("; \n") in ("\\q", "exit", "quit"):
                return
            bare = _bare(statement)
            if not bare or bare.startswith("\\") or bare.endswith(";"):
                statement, ready = "", statement
                _execute(cursor, ready)
        except HeadraceError as error:
            click.echo(str(error), err=True)
        except EOFError:
            click.echo()
            return


def _bare(statement: str) -> str:
    """The statement without its comments and quoted text, in which a semicolon ends nothing."""
    return _QUOTE_OR_COMMENT.sub(lambda found: "" if found["comment"] else "_", statement).strip()


def _execute(cursor: "Cursor", query: str) -> None:
    from headrace.cli.rows import print_query
    from headrace.clients.postgres.connection import explained

    if query.strip("; \n") in ("\\d", "\\dt"):
        query = _TABLES
    elif query.lstrip().startswith("\\"):
        raise UsageError("Of psql's commands only \\dt works here.", 'For the rest, run psql "$(headrace db url)".')
    if _bare(query).strip(";"):
        with explained("the warehouse"):
            _cancel_on_interrupt(cursor, partial(print_query, cursor, query))


def _cancel_on_interrupt(cursor: "Cursor", work: Callable[[], None]) -> None:
    """Run `work` in a thread and cancel it on Ctrl-C, since Python handles no signal while the driver waits."""

    def cancel(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        cursor.connection.cancel()
        signal.raise_signal(number)

    previous = signal.signal(signal.SIGINT, cancel)
    try:
        with ThreadPoolExecutor(1) as thread:
            thread.submit(work).result()
    finally:
        signal.signal(signal.SIGINT, previous)
