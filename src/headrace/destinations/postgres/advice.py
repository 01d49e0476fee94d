"""What to tell the user when the server refuses a statement on a table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import psycopg2
from psycopg2 import errors

from headrace.clients.postgres.connection import one, savepoint
from headrace.clients.postgres.errors import explain
from headrace.destinations.postgres.keys import foreign_keys
from headrace.destinations.postgres.publications import lacks_identity
from headrace.destinations.postgres.relation import Relation

_FIX_ROWS = "Fix the source's rows, or what refuses them, and run again."
_FEWER_COLUMNS = "Leave some columns out with `exclude`, or share them between two pipelines."
_MISSING_PRIVILEGES = """
    SELECT concat_ws('; ',
        (SELECT format('GRANT TEMPORARY ON DATABASE %%I TO %%I', current_database(), current_user)
         WHERE NOT has_database_privilege(current_database(), 'TEMPORARY')),
        (SELECT format('GRANT CREATE ON DATABASE %%I TO %%I', current_database(), current_user)
         WHERE n.oid IS NULL AND NOT has_database_privilege(current_database(), 'CREATE')),
        (SELECT format('GRANT USAGE, CREATE ON SCHEMA %%I TO %%I', nspname, current_user)
         WHERE NOT (has_schema_privilege(n.oid, 'USAGE') AND has_schema_privilege(n.oid, 'CREATE'))),
        (SELECT format('ALTER TABLE %%I.%%I OWNER TO %%I', nspname, relname, current_user) FROM pg_class
         WHERE relnamespace = n.oid AND relname = %(name)s AND NOT pg_has_role(relowner, 'USAGE')))
    FROM (SELECT) one LEFT JOIN pg_namespace n ON nspname = %(schema)s
"""


@contextmanager
def advising(*relations: Relation, hides_values: bool = False) -> Iterator[None]:
    """Undo the block if it raises, and explain the server's errors. Call it in a transaction.

    `hides_values` leaves out an error's detail, which may quote a row.
    """
    try:
        with savepoint(relations[0].cursor):
            yield
    except psycopg2.Error as error:
        relation, way_on = blamed(relations, error), ""
        with suppress(psycopg2.Error):
            way_on = advice(relation, error)
        raise explain(error, f"the table {relation}", way_on, with_detail=not hides_values) from error


def blamed(relations: Sequence[Relation], error: psycopg2.Error) -> Relation:
    """The table that a statement on all of these failed for, or else the first."""
    named = (error.diag.schema_name, error.diag.table_name)
    found = [each for each in relations if each.sql.strings == named]
    if isinstance(error, errors.ForeignKeyViolation) and not found:  # it names the user's table that refers to one
        keys = ((each, key) for each in relations for key in foreign_keys(each))
        found = [
            each for each, key in keys if (key.table, key.name) == ("{}.{}".format(*named), error.diag.constraint_name)
        ]
    return (found or relations)[0]


def refuses_a_row(error: psycopg2.Error) -> bool:
    """Whether the error is a constraint, a trigger or a limit rejecting a row's values."""
    is_raised = error.diag.source_function == "exec_stmt_raise"  # a trigger may give its error any code
    return is_raised or (error.pgcode or "").startswith(("22", "23", "54000", "P0"))


def advice(relation: Relation, error: psycopg2.Error) -> str:
    """How to fix the error, or "" if there is no advice specific to tables."""
    if isinstance(error, errors.TooManyColumns):
        return _FEWER_COLUMNS
    if isinstance(error, errors.ProgramLimitExceeded) and error.diag.source_file == "hio.c":  # 54000 has other causes
        return f"A row must fit in a page of 8 kB, which holds about 1,000 numbers of 8 bytes. {_FEWER_COLUMNS}"
    if refuses_a_row(error):
        return _for_a_row(relation, error)
    if isinstance(error, errors.InsufficientPrivilege):
        return _for_privileges(relation) or "Give Headrace's role that privilege."
    if isinstance(error, errors.ObjectNotInPrerequisiteState) and lacks_identity(relation):
        return _for_privileges(relation) or (
            "Headrace could not give it one, as a long query or an open transaction is using it."
            " End that, or wait: the next run will try again."
        )
    return ""


def _for_privileges(relation: Relation) -> str:
    statements = one(relation.cursor, _MISSING_PRIVILEGES, {"schema": relation.schema, "name": relation.name})
    return statements and f"Have an administrator run: {statements};"


def _for_a_row(relation: Relation, error: psycopg2.Error) -> str:
    if not error.diag.table_name:
        return _FIX_ROWS
    table, constraint = f"{error.diag.schema_name}.{error.diag.table_name}", error.diag.constraint_name
    key = next((key for key in foreign_keys(relation) if (key.table, key.name) == (table, constraint)), None)
    if key is None and table == str(relation):
        return _FIX_ROWS
    if key is None:
        return f"A foreign key or a trigger passes this load on to {table}. Change the rows or the constraint there."
    if key.is_incoming and key.is_outgoing:
        return f"Fix the source's rows, or drop the key: {key.drop};"
    if key.is_outgoing:
        return (
            "If another pipeline fills the table that the key refers to, name it in `after`."
            f" If not, fix the source's rows, or drop the key: {key.drop};"
        )
    fate = "deletes them" if key.cascading_on_delete == "CASCADE" else "clears their reference"
    return (
        f"Change or delete the rows of {table} that refer to it. Or let the key {key.name} give way, so that they"
        f" follow a row that changes, and a row that leaves {fate}: {key.cascading};"
    )
