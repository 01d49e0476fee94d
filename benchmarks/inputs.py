"""The benchmark's inputs. PostgreSQL generates them, the same on every machine."""

import os
import shutil
import tarfile
import zipfile
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

NARROW = """
    SELECT n AS id, 'customer ' || substr(md5((n % 50000)::text), 1, 14) AS customer,
        (ARRAY['Oslo', 'Bern', 'Lima', 'Jakarta', 'Nairobi'])[1 + n % 5] || ' ' || n % 97 AS city,
        ((n::bigint * 7919 % 1000000) / 100.0)::numeric(12, 2) AS amount, 1 + n % 9 AS quantity,
        timestamp '2024-01-01' + n * interval '13 s' AS ordered_at
    FROM generate_series({first}, {last}) n
"""
WIDE = """
    SELECT n::bigint AS id, n % 50000 AS customer_id, md5(n::text) AS reference, 'user' || n || '@example.com' AS email,
        (ARRAY['Oslo', 'Bern', 'Lima', 'Jakarta', 'Nairobi'])[1 + n % 5] AS city,
        ((n::bigint * 7919 % 1000000) / 100.0)::numeric(12, 2) AS amount, sqrt(n::float8) AS score,
        n % 3 = 0 AS is_paid, date '2020-01-01' + n % 1500 AS due_on,
        timestamptz '2024-01-01 00:00Z' + n * interval '13 s' AS ordered_at
    FROM generate_series({first}, {last}) n
"""
TRIPS = """
    SELECT n::bigint AS id, timestamptz '2025-03-01 00:00Z' + make_interval(secs => 11 * n) AS began,
        1 + n % 250 AS zone, (n::bigint * 7919 % 10000 * 0.01)::numeric(8, 2) AS fare, n % 4 > 0 AS card,
        concat('cab ', n::bigint * 31 % 4999) AS cab, md5('receipt' || n) AS receipt,
        CASE WHEN n % 10 > 0 THEN concat('note ', n % 10) END AS note
    FROM generate_series({first}, {last}) n
"""


class Generated(NamedTuple):
    """A table of the source."""

    name: str
    query: str
    """Gives the rows whose column `id` runs from {first} to {last}."""
    rows: int
    edit: str
    """The assignment that an update makes."""
    key: str | None = "id"
    partitions: int = 0

    def select(self, first, count):
        return self.query.format(first=first, last=first + count - 1)


def real(name):
    """A file under HEADRACE_REAL_DATA, or None."""
    folder = os.environ.get("HEADRACE_REAL_DATA")
    return Path(folder).resolve() / name if folder else None


def write_csv(database, query, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    connection = database.connect()
    with path.open("wb") as file:
        connection.cursor().copy_expert(f"COPY ({query}) TO STDOUT (FORMAT csv, HEADER)", file)
    connection.close()
    return path


def narrow_csv(database, path, rows, edit_every=None):
    """With `edit_every`, that share of the rows has another quantity."""
    query = NARROW.format(first=1, last=rows)
    if edit_every:
        query = query.replace("1 + n % 9", f"CASE WHEN n % {edit_every} = 0 THEN 99 ELSE 1 + n % 9 END")
    return write_csv(database, query, path)


def small_files(database, folder, files, rows_each):
    header, *lines = narrow_csv(database, folder / "all", files * rows_each).read_text().splitlines(keepends=True)
    (folder / "all").unlink()
    for number in range(files):
        (folder / f"{number:05}.csv").write_text(header + "".join(lines[number * rows_each : (number + 1) * rows_each]))
    return folder


def orders_table(rows):
    return Generated("orders", WIDE, rows, "amount = amount + 1")


def application_tables(scale):
    """60 tables and 2M rows, most of them in three tables. The largest come first."""
    sizes = [1_000_000] + [300_000] * 2 + [50_000] * 7 + [1000] * 50
    return _trips_tables(max(1, int(rows * scale)) for rows in sizes)


def small_tables(scale):
    """1,000 tables of 100 rows. A smaller scale gives fewer tables, and a larger one more rows."""
    return _trips_tables([int(100 * max(scale, 1))] * max(1, int(1000 * min(scale, 1))))


def _trips_tables(sizes):
    return [Generated(f"trips_{number}", TRIPS, rows, "fare = fare + 1") for number, rows in enumerate(sizes, 1)]


def mixed_tables(scale):
    """1M rows under other kinds of keys, of types and of tables."""
    moment = "timestamptz '2025-03-01 00:00Z' + make_interval(secs => n)"
    status = "(enum_range(NULL::status))[1 + n % 3]"

    def table(name, rows, columns, edit, key, partitions=0):
        query = f"SELECT n AS id, {columns} FROM generate_series({{first}}, {{last}}) n"
        return Generated(name, query, max(1, int(rows * scale)), edit, key, partitions)

    account = f"md5('account' || n)::uuid AS token, 'user' || n || '@example.com' AS email, {status} AS status"
    page = "'/wiki/' || md5(n::text) AS path, 'Größe №' || n AS title, ARRAY['new', 'tag ' || n % 40] AS tags"
    line = "n / 5 AS order_id, (n % 5)::smallint AS line, (n % 977 * 0.25)::numeric(10, 2) AS price"
    event = """jsonb_build_object('kind', 'click ' || n % 7, 'at', jsonb_build_array(n % 1920, n % 1080),
        'user', jsonb_build_object('name', md5(n::text), 'is_new', n % 9 = 0)) AS payload,
        ARRAY[n % 10, n % 100, n % 1000] AS groups"""
    body = "(SELECT string_agg(md5(n || ':' || word), ' ') FROM generate_series(1, 100 + n % 1000) word) AS body"
    log = f"{moment} AS logged_at, 'request ' || md5(n::text) || ' was served' AS message"
    reading = f"{moment} AS taken_at, sqrt(n::float8) AS level"
    return [
        table("accounts", 200_000, account, "email = 'x' || email", "token"),
        table("pages", 100_000, page, "tags = tags || 'edited'::text", "path"),
        table("order_lines", 250_000, line, "price = price + 1", "order_id, line"),
        table("events", 100_000, event, "payload = payload || jsonb_build_object('seen', now())", "id"),
        table("documents", 3000, body, "body = body || ' more'", "id"),
        table("log", 140_000, log, "message = message || ' again'", None),
        table("visits", 7000, f"{status} AS status", "status = 'closed'", None),
        table("readings", 200_000, reading, "level = level + 1", "id, taken_at", partitions=8),
    ]


def create(database, tables):
    """In an empty database. Partitions get a schema of their own, or some peers would copy their rows twice."""
    database.execute("CREATE TYPE status AS ENUM ('new', 'active', 'closed'); CREATE SCHEMA partitions")
    for table in tables:
        name, rows = table.name, table.select(1, table.rows)
        statements = [f"CREATE TABLE {name} AS {rows}"]
        if table.partitions:
            bounds = ["MINVALUE", *(table.rows * n // table.partitions for n in range(1, table.partitions)), "MAXVALUE"]
            statements = [
                f"CREATE TEMPORARY TABLE model AS {rows} WITH NO DATA",
                f"CREATE TABLE {name} (LIKE model) PARTITION BY RANGE (id)",
                *(
                    f"CREATE TABLE partitions.{name}_{n} PARTITION OF {name} FOR VALUES FROM ({low}) TO ({high})"
                    for n, (low, high) in enumerate(pairwise(bounds))
                ),
                f"INSERT INTO {name} {rows}",
            ]
        if table.key:
            statements.append(f"ALTER TABLE {name} ADD PRIMARY KEY ({table.key})")
        database.execute(";".join(statements))
    database.execute("VACUUM ANALYZE")


def scatter_changes(database, tables, turn, updates, deletes=0, inserts=0):
    """So many changes in each table, spread evenly. Each turn changes other rows."""
    touched = updates + deletes
    is_deleted = f"n * {deletes} % {touched} < {deletes}"
    for table in tables:
        ids = f"SELECT n * {max(1, table.rows // touched)} + {turn} + 1 FROM generate_series(0, {touched - 1}) n"
        database.execute(f"""
            UPDATE {table.name} SET {table.edit} WHERE id IN ({ids} WHERE NOT {is_deleted});
            DELETE FROM {table.name} WHERE id IN ({ids} WHERE {is_deleted});
            INSERT INTO {table.name} {table.select(table.rows + 1 + inserts * turn, inserts)}
        """)


def products_csv(path, times):
    """The real file. Its unnamed columns get names, which the peers need, so all tools load all its rows."""
    with zipfile.ZipFile(real("products/DatafinitiElectronicsProductsPricingData.csv.zip")) as archive:
        header, _, body = archive.read("DatafinitiElectronicsProductsPricingData.csv").partition(b"\n")
    with path.open("wb") as file:
        file.write(header.rstrip(b",\r") + b",spill_1,spill_2,spill_3,spill_4,spill_5\r\n")
        file.writelines([body.rstrip(b"\r\n") + b"\r\n"] * times)
    return path


def category_files(folder):
    with tarfile.open(real("sales/by_category.tar.xz")) as archive:
        folder.mkdir()
        for member in archive:
            if member.isfile():
                with (folder / Path(member.name).name).open("wb") as file:
                    shutil.copyfileobj(archive.extractfile(member), file)
    return folder
