"""`headrace sql`."""

import signal
import sys
from contextlib import closing
from typing import TYPE_CHECKING

import click

from headrace.cli.workspace import Workspace

if TYPE_CHECKING:
    from headrace.warehouse.connection import Cursor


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
    from headrace.warehouse.access import WAREHOUSE, warehouse_address
    from headrace.warehouse.connection import connect

    # Python would hear Ctrl-C only once the query ends. The server ends a query whose client is gone.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with closing(connect(warehouse_address(workspace.project), WAREHOUSE)) as connection:
        if query is None and sys.stdin.isatty():
            _prompt(connection.cursor())
        else:
            _execute(connection.cursor(), sys.stdin.read() if query is None else query)


def _prompt(cursor: "Cursor") -> None:
    import readline  # noqa: F401 - gives input() its editing and history

    from headrace.basics.errors import HeadraceError

    click.echo("End a statement with a semicolon. Ctrl-D leaves.")
    statement = ""
    while True:
        try:
            statement += input("     ...> " if statement else "headrace> ") + "\n"
            if statement.strip() in ("\\q", "exit", "quit"):
                return
            if statement.rstrip().endswith(";") or not statement.strip():
                statement, ready = "", statement
                _execute(cursor, ready)
        except HeadraceError as error:
            click.echo(str(error), err=True)
        except EOFError:
            click.echo()
            return


def _execute(cursor: "Cursor", query: str) -> None:
    from headrace.cli.rows import print_query
    from headrace.warehouse.connection import explained

    if query.strip():
        with explained("the warehouse"):
            print_query(cursor, query)
