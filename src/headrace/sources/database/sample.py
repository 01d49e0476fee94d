"""Sample data in place of a source database, in the embedded warehouse."""

from urllib.parse import quote

from headrace.clients.postgres.address import Address
from headrace.clients.postgres.connection import explained, one, transaction
from headrace.contracts.context import Context
from headrace.errors import HeadraceError
from headrace.warehouse.access import warehouse_address


def sample_address(context: Context, script: str) -> Address:
    """Run the SQL file `script` in the schema `sample`, once. Rows that the user adds there stay."""
    cursor = context.cursor
    done = "SELECT true FROM sample.scripts_run WHERE script = %s"
    if not one(cursor, "SELECT to_regclass('sample.scripts_run')") or not one(cursor, done, [script]):
        try:
            statements = (context.project.root / script).read_text(encoding="utf-8")
        except OSError as error:
            raise HeadraceError(f"Cannot read the sample {script}: {error.strerror}.", "Fix `sample`.") from None
        with explained(f"the sample {script}"), transaction(cursor):
            cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended('headrace samples', 0))")
            cursor.execute("CREATE SCHEMA IF NOT EXISTS sample; SET LOCAL search_path = sample")
            cursor.execute("CREATE TABLE IF NOT EXISTS scripts_run (script text PRIMARY KEY)")
            if not one(cursor, done, [script]):
                cursor.execute("INSERT INTO scripts_run VALUES (%s)", [script])
                cursor.execute(statements)
    warehouse = warehouse_address(context.project)
    return Address(warehouse.setting, f"{warehouse.url}&options={quote('-c search_path=sample')}")
