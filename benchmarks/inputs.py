"""The benchmark's inputs. PostgreSQL generates them, the same on every machine."""

import os
import shutil
import tarfile
import zipfile
from pathlib import Path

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


def wide_table(database, rows):
    database.execute(f"DROP TABLE IF EXISTS orders; CREATE TABLE orders AS {WIDE.format(first=1, last=rows)}")
    database.execute("ALTER TABLE orders ADD PRIMARY KEY (id)")
    database.execute("VACUUM ANALYZE orders")


def scatter_changes(database, rows, turn):
    """1,000 changes, each in another page: 400 updates, 300 deletes and 300 inserts."""
    step, first = rows // 700, rows + 1 + 300 * turn
    database.execute(f"""
        UPDATE orders SET amount = amount + 1 WHERE id IN (SELECT n * {step} + {turn} + 1 FROM generate_series(0, 699) n
            WHERE n % 7 < 4);
        DELETE FROM orders WHERE id IN (SELECT n * {step} + {turn} + 1 FROM generate_series(0, 699) n WHERE n % 7 >= 4);
        INSERT INTO orders {WIDE.format(first=first, last=first + 299)}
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
