"""`headrace load`."""

from collections.abc import Iterable
from types import new_class
from typing import Any, Literal

import click

from headrace.cli.file_options import file_options, places
from headrace.cli.run import run_and_exit, run_options
from headrace.cli.workspace import Workspace
from headrace.contracts.modes import MODES, ModeName


class _Share(click.ParamType):  # type: ignore[type-arg]
    name = "share"

    def convert(self, value: Any, parameter: click.Parameter | None, context: click.Context | None) -> float:
        text = str(value)
        try:
            share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        except ValueError:
            share = -1
        if not 0 <= share <= 1:
            self.fail(f"{text} is not a share of the rows, such as 0.1 or 10%.", parameter, context)
        return share


def _column_names(context: click.Context, parameter: click.Parameter, values: Iterable[str]) -> list[str]:
    """The column names in snake case, since people type them as the file's header has them."""
    from headrace.contracts.names import snake_case

    return [snake_case(name) or name for value in values for name in value.split(",")]


def _names_as_typed(context: click.Context, parameter: click.Parameter, values: Iterable[str]) -> list[str]:
    """Snake case would lose the dots that lead to a nested key."""
    return [name.strip() for value in values for name in value.split(",")]


def _columns_option(flag: str, text: str, callback: Any = _column_names) -> Any:
    return click.option(flag, metavar="COLUMNS", multiple=True, callback=callback, help=text)


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--into", metavar="TABLE", required=True, help="The table to fill: table or schema.table.")
@click.option("--mode", type=click.Choice(list(MODES)), help="By default mirror for one file, append for several.")
@_columns_option("--key", "Merge by these columns, separated by commas.")
@_columns_option("--order-by", "Of rows with one key, keep the highest in these columns.")
@click.option("--identity", type=click.Choice(["name", "content"]), help="In append: what makes a file the same file.")
@_columns_option("--exclude", "Leave these columns out. customer.email is a key in JSON.", _names_as_typed)
@_columns_option("--include", "Read only these columns.", _names_as_typed)
@_columns_option("--hash", "Replace these columns' values by their HMAC under the setting HASH_KEY.", _names_as_typed)
@click.option("--max-rejects", type=_Share(), default="5%", help="The share of rows that may be rejected: 5%.")
@file_options
@run_options
@click.pass_obj
def load(
    workspace: Workspace,
    /,
    files: tuple[str, ...],
    into: str,
    mode: ModeName | None,
    key: list[str],
    order_by: list[str],
    identity: Literal["name", "content"] | None,
    max_rejects: float,
    reading: dict[str, Any],
    **flags: Any,
) -> None:
    """Load files, a folder, a glob or a URL into a table.

    It reads delimited text, Excel, JSON, JSON Lines and Parquet, packed or not. Loading again costs only the change.

    \b
    Example:
      headrace load orders.csv --into orders
      headrace load 'inbox/*.xlsx' --into orders --key order_id
    """
    from headrace.contracts.column_rules import ColumnRules
    from headrace.destinations.postgres import Table
    from headrace.graph.pipeline import Pipeline
    from headrace.sources.files import Files

    rules = {option: flags.pop(option) for option in ColumnRules._fields}
    declaration = {
        "name": into,
        "adhoc": True,
        "source": Files(places(files), identity=identity, **rules, **reading),
        "into": Table(into, mode=mode or ("merge" if key else None), key=key, order_by=order_by),
        "max_rejects": max_rejects,
    }
    # Luigi identifies tasks by class name, and the space prevents a clash with any project's class.
    pipeline = new_class(f"load {into}", (Pipeline,), exec_body=lambda body: body.update(declaration))
    run_and_exit(workspace, [pipeline], named=True, **flags)
