"""A connection to a ClickHouse server, or to the same engine in this process, and its errors in plain words."""

import json
import logging
import re
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from headrace.basics.errors import HeadraceError, TransientError, UsageError
from headrace.basics.extras import import_extra
from headrace.basics.locks import locked
from headrace.basics.project import Project
from headrace.warehouse.address import Address

if TYPE_CHECKING:
    import pyarrow as pa

SETTING = "CLICKHOUSE_URL"

# Whatever the user's profile says, a statement must be finished when it returns, and mean what it says here.
_SESSION = {
    "alter_sync": 2,
    "async_insert": 0,
    "insert_allow_materialized_columns": 1,
    "join_algorithm": "full_sorting_merge",  # spills to disk
    "join_use_nulls": 1,
    "max_partitions_per_insert_block": 0,
    "max_query_size": 1 << 26,
    "mutations_sync": 2,
    "output_format_json_quote_64bit_integers": 0,
    "precise_float_parsing": 1,
    "prefer_column_name_to_alias": 1,
}
_LONGEST_STATEMENT_SECONDS = 3600
# A timeout, too many queries, two network faults, a read-only replica, too many parts, and a lost Keeper.
_MAY_PASS = {159, 202, 209, 210, 242, 252, 999}


@dataclass(frozen=True)
class Server:
    url: str = field(repr=False)
    interface: str
    host: str
    port: int
    database: str

    @classmethod
    def configured(cls) -> "Server | None":
        try:
            if (address := Address.of("clickhouse")) is None:
                return None
            url = urlsplit(address.url)
            if url.scheme in ("http", "https") and url.hostname:
                port = url.port or (8443 if url.scheme == "https" else 8123)
                return cls(address.url, url.scheme, url.hostname, port, unquote(url.path.strip("/")))
        except (UsageError, ValueError):
            pass
        raise UsageError(
            f"{SETTING} is not the URL of ClickHouse's HTTP interface.",
            "Write it like http://user@host:8123/database, or with https and the port 8443.",
        )

    def __str__(self) -> str:
        return f"ClickHouse at {self.host}:{self.port}"


@dataclass(frozen=True)
class Session:
    client: Any
    is_embedded: bool

    def run(self, statement: str) -> None:
        self.client.command(statement)

    def insert(self, statement: str) -> None:
        """With a token of its own, so that a table that deduplicates never takes the rows for a repeat."""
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
        if server:
            place: dict[str, Any] = {"dsn": server.url, "interface": server.interface, "port": server.port}
            place["send_receive_timeout"] = _LONGEST_STATEMENT_SECONDS
        else:
            place = {"interface": "chdb", "path": stack.enter_context(_embedded_folder(project))}
        try:
            client = stack.enter_context(closing(driver.get_client(**place, settings=dict(_SESSION))))
            yield Session(client, is_embedded=not server)
        except driver.driver.exceptions.Error as error:
            raise _explained(error, server) from None


@contextmanager
def _embedded_folder(project: Project) -> Iterator[str]:
    """One process at a time can open it, so pipelines take turns."""
    import_extra("chdb", "clickhouse")
    folder = project.folder("clickhouse")
    if "?" in str(folder):  # chdb would take the rest for options, and write to another folder
        raise HeadraceError(f"ClickHouse cannot run in {folder}, whose name has a '?'.", "Rename the folder.")
    with locked(folder / "headrace.lock"):
        yield str(folder)


def _explained(error: Any, server: Server | None) -> HeadraceError:
    text = str(error).strip()
    if not server and "Cannot lock file" in text:
        return TransientError("Another program has data/clickhouse open.", "Close it, and run again.")
    reason = text.rpartition("DB::Exception: ")[2].partition("\n")[0]
    reason = re.sub(r" \((version|for url) .*", "", reason)[:400].rstrip(". ")
    problem = f"Error from {server or 'the embedded ClickHouse'}: {reason}."
    if error.code in _MAY_PASS or (server and error.code is None):
        return TransientError(problem, f"Check the server, and {SETTING}. The next run will try again.")
    return HeadraceError(problem, f"Mend that, or {SETTING}, and run again." if server else "Mend that, and run again.")
