"""Every source and every destination, each behind one small adapter. To give a new one the suite, list it here.

A source's adapter takes the fixtures' `request`, and has `source` and `hold(rows)`, after which it gives just those
rows. A destination's has `into` and `rows()`, which are dicts of text.
"""

import csv
import io
import json
import os
import signal
import sqlite3
from contextlib import closing, suppress

import pyarrow.parquet as pq

from headrace import ClickHouseTable, Database, Destination, Export, Files, Records, Source, Table, Website
from headrace.arrow.batches import as_text
from support.clickhouse import ClickHouse

COLUMNS = ["id", "name", "card"]


def columns_of(rows):
    return list(rows[0]) if rows else COLUMNS


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, columns_of(rows))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def as_sql(rows):
    columns = ", ".join(f"{name} {'bigint' if name == 'id' else 'text'}" for name in columns_of(rows))
    inserts = [f"INSERT INTO s VALUES {tuple(row.values())}" for row in rows]
    return "; ".join(["DROP TABLE IF EXISTS s", f"CREATE TABLE s ({columns})", *inserts])


class SourceAdapter:
    can_lose_rows = True
    """A website keeps the articles that its index no longer shows."""

    def __init__(self, request):
        self.fixture, self.project = request.getfixturevalue, request.getfixturevalue("project")
        self.rows = []

    def hold(self, rows):
        self.rows = rows


class LocalFile(SourceAdapter):
    def source(self, **options):
        return Files("s.csv", **options)

    def hold(self, rows):
        self.project.write("s.csv", as_csv(rows))


class HttpFile(SourceAdapter):
    def source(self, **options):
        return Files(self.fixture("web").url + "/s.csv", **options)

    def hold(self, rows):
        self.fixture("web").routes["/s.csv"] = as_csv(rows)


class S3Object(SourceAdapter):
    def source(self, **options):
        return Files(self.fixture("bucket").url + "/s.csv", **options)

    def hold(self, rows):
        self.fixture("bucket").put("s.csv", as_csv(rows).encode())


class PostgresTable(SourceAdapter):
    def source(self, **options):
        return Database("s", **options)

    def hold(self, rows):
        self.fixture("source").execute(as_sql(rows))


class PostgresQuery(PostgresTable):
    def source(self, **options):
        return Database(query="SELECT * FROM s", **options)


class MariaDbTable(PostgresTable):
    def hold(self, rows):
        self.fixture("mariadb").execute(as_sql(rows))


class SqliteTable(PostgresTable):
    def hold(self, rows):
        os.environ["SOURCE_URL"] = "sqlite:///s.db"
        with closing(sqlite3.connect(self.project.root / "s.db")) as connection:
            connection.executescript(as_sql(rows))


class Function(SourceAdapter):
    def source(self, **options):
        return Records(lambda: self.rows, **options)


class OwnSource(SourceAdapter):
    def source(self, exclude=()):
        adapter = self

        class Own(Source):
            def parts(self):
                return {row["id"]: repr(row) for row in adapter.rows}

            def read(self, names):
                return ((row["id"], row) for row in adapter.rows if row["id"] in names)

        Own.exclude = exclude
        return Own()


class Site(SourceAdapter):
    can_lose_rows = False

    def source(self, **options):
        url = self.fixture("web").url + "/index"
        return Website(url, links="a", parse=lambda page: json.loads(page.get_text()), delay=0, refresh="1h", **options)

    def hold(self, rows):
        routes = self.fixture("web").routes
        routes["/index"] = "".join(f'<a href="/{row["id"]}">read</a>' for row in reversed(rows))
        routes.update({f"/{row['id']}": f"<p>{json.dumps(row)}</p>" for row in rows})


SOURCES = [
    LocalFile,
    HttpFile,
    S3Object,
    PostgresTable,
    PostgresQuery,
    MariaDbTable,
    SqliteTable,
    Function,
    OwnSource,
    Site,
]


def table_rows(database):
    names = [name for name in database.types("t") if name != "url"]
    places = [list(database.types("t")).index(name) for name in names]
    return [dict(zip(names, (row[place] for place in places), strict=True)) for row in database.texts("t")]


class DestinationAdapter:
    is_mirror = True

    def __init__(self, request):
        self.project, self.warehouse = request.getfixturevalue("project"), request.getfixturevalue("warehouse")

    def rows(self):
        return table_rows(self.warehouse)


class Mirror(DestinationAdapter):
    into = Table("t", mode="mirror")


class Append(DestinationAdapter):
    into, is_mirror = Table("t", mode="append"), False


class Merge(DestinationAdapter):
    into, is_mirror = Table("t", mode="merge", key="id"), False


class ClickHouseMirror(DestinationAdapter):
    into = ClickHouseTable("t", mode="mirror")

    def __init__(self, request):
        super().__init__(request)
        request.getfixturevalue("clickhouse_server")  # the engine in process does not survive a fork

    def rows(self):
        return table_rows(ClickHouse(self.project))


class ClickHouseAppend(ClickHouseMirror):
    into, is_mirror = ClickHouseTable("t", mode="append"), False


class CsvExport(DestinationAdapter):
    into = Export("t.csv")

    def rows(self):
        rows = csv.DictReader(io.StringIO((self.project.root / "t.csv").read_text()))
        return [{name: value or None for name, value in row.items()} for row in rows]


class ParquetExport(DestinationAdapter):
    into = Export("t.parquet")

    def rows(self):
        table = pq.read_table(self.project.root / "t.parquet")
        rows = zip(*(as_text(column).to_pylist() for column in table.columns), strict=True)
        return [dict(zip(table.column_names, row, strict=True)) for row in rows]


class OwnDestination(DestinationAdapter):
    @property
    def into(self):
        path = self.project.root / "t.json"

        class Own(Destination):
            mode = "mirror"

            def apply(self, change):
                path.write_text(change.frame().astype("string").to_json(orient="records"))

        return Own()

    def rows(self):
        return json.loads((self.project.root / "t.json").read_text())


DESTINATIONS = [Mirror, Append, Merge, ClickHouseMirror, ClickHouseAppend, CsvExport, ParquetExport, OwnDestination]


def run_killed(project, step, *arguments, **declaration):
    """Run the pipeline in a forked process, which is killed when it comes to that method of the engine."""
    if not (child := os.fork()):
        with suppress(BaseException):
            setattr(*step, lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL))
            project.run(*arguments, **declaration)
        os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL


def texts(rows):
    return [{name: value and str(value) for name, value in row.items()} for row in rows]


def people(*ids, **more):
    return [{"id": id_, "name": f"name {id_}", "card": f"card-{id_}", **more} for id_ in ids]


def holds_anywhere(project, warehouse, text):
    """Whether the project's folder `data`, or the warehouse's own records, hold this text."""
    records = warehouse.rows("TABLE headrace.rejects"), warehouse.rows("TABLE headrace.runs")
    files = (path for path in project.root.glob("data/**/*") if path.is_file())
    return text in str(records) or any(text.encode() in path.read_bytes() for path in files)
