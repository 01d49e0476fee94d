"""A connection to a ClickHouse server, or to the same engine in this process."""

import json
import logging
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from headrace.destinations.clickhouse.errors import explained
from headrace.destinations.clickhouse.server import SETTING, Server
from headrace.errors import HeadraceError, UsageError
from headrace.system.extras import import_extra
from headrace.system.locks import locked
from headrace.system.project import Project

if TYPE_CHECKING:
    import pyarrow as pa

# These override the user's profile and the URL, so that statements are synchronous and their semantics are fixed.
_SESSION = {
    "alter_sync": 2,
    "async_insert": 0,
    "insert_allow_materialized_columns": 1,
    "join_algorithm": "full_sorting_merge",  # spills to disk
    "join_use_nulls": 1,
    "limit": 0,
    "max_partitions_per_insert_block": 0,
    "max_query_size": 1 << 26,
    "mutations_sync": 2,
    "offset": 0,
    "output_format_json_quote_64bit_integers": 0,
    "precise_float_parsing": 1,
    "prefer_column_name_to_alias": 1,
    "read_overflow_mode": "throw",
    "result_overflow_mode": "throw",
    "timeout_overflow_mode": "throw",
    "use_query_cache": 0,
}
# Scratch tables, and the partitions that they replace, may be of any size. Not every server or user can lift these.
_DROP_LIMITS = ("max_table_size_to_drop", "max_partition_size_to_drop")
_LONGEST_STATEMENT_SECONDS = 3600


@dataclass(frozen=True)
class Session:
    client: Any
    is_embedded: bool

    def run(self, statement: str) -> None:
        self.client.command(statement)

    def insert(self, statement: str) -> None:
        """Run an INSERT with a unique token, so that a deduplicating table never drops the rows as a repeat."""
        self.client.command(statement, settings={"insert_deduplication_token": secrets.token_hex(16)})

    def rows(self, query: str) -> list[list[Any]]:
        return [json.loads(line) for line in self.client.raw_query(query, fmt="JSONCompactEachRow").splitlines()]

    def one(self, query: str) -> Any:
        return self.rows(query)[0][0]

    def send(self, table: str, rows: "pa.Table") -> None:
        self.client.insert_arrow(table, rows, settings={"insert_deduplication_token": secrets.token_hex(16)})

    def arrow(self, query: str) -> "pa.Table":
        return self.client.query_arrow(query, use_strings=True)


def identifier(name: str) -> str:
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


def literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


@contextmanager
def open_session(project: Project) -> Iterator[Session]:
    server = Server.configured()
    driver = import_extra("clickhouse_connect", "clickhouse")
    logging.getLogger("clickhouse_connect").setLevel(logging.ERROR)  # its warnings only repeat what it raises
    with ExitStack() as stack:
        try:
            if server:
                client = _connect(driver, server)
            else:
                folder = stack.enter_context(_embedded_folder(project))
                client = driver.get_client(interface="chdb", path=folder, settings=dict(_SESSION))
            stack.enter_context(closing(client))
            for name in _DROP_LIMITS:
                if name in client.server_settings and not client.server_settings[name].readonly:
                    client.set_client_setting(name, 0)
            yield Session(client, is_embedded=not server)
        except driver.driver.exceptions.Error as error:
            raise explained(error, server) from None


def _connect(driver: Any, server: Server) -> Any:
    """The client takes its own options from `generic_args`, and sends the others as settings."""
    options = {"send_receive_timeout": _LONGEST_STATEMENT_SECONDS, **server.options, **_SESSION, "query_limit": 0}
    try:
        return driver.get_client(**server.login(), generic_args=options)
    except (AttributeError, OSError, TypeError, ValueError) as error:
        raise UsageError(
            f"The client cannot use {SETTING}: {str(error).rstrip('.')}.",
            f"Fix or remove the option {' or '.join(server.options)}." if server.options else "Fix the URL.",
        ) from None


@contextmanager
def _embedded_folder(project: Project) -> Iterator[str]:
    """Lock the embedded engine's folder, which only one process can open at a time."""
    import_extra("chdb", "clickhouse")
    folder = project.folder("clickhouse")
    if "?" in str(folder):  # chdb would parse the rest as options, and write to another folder
        raise HeadraceError(f"ClickHouse cannot run in {folder}, whose name has a '?'.", "Rename the folder.")
    with locked(folder / "headrace.lock"):
        yield str(folder)
