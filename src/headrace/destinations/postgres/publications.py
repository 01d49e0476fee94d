"""Giving a replica identity to a table that logical replication publishes."""

from psycopg2.errors import InsufficientPrivilege, LockNotAvailable
from psycopg2.sql import SQL

from headrace.clients.postgres.connection import one
from headrace.destinations.postgres.relation import DDL_LOCK_TIMEOUT, Relation

# A partition may be listed under one of its parents.
_PUBLICATIONS = """
    SELECT FROM pg_publication p, pg_get_publication_tables(p.pubname::text) listed
    WHERE (listed.relid = c.oid OR listed.relid IN (SELECT relid FROM pg_partition_ancestors(c.oid)))
"""


def is_published(relation: Relation) -> bool:
    return _holds(relation, f"EXISTS ({_PUBLICATIONS})")


def lacks_identity(relation: Relation) -> bool:
    """Whether the table publishes updates or deletes with no replica identity, so that the server refuses them."""
    no_identity = "pg_get_replica_identity_index(c.oid) IS NULL AND relreplident <> 'f'"
    return _holds(relation, f"{no_identity} AND EXISTS ({_PUBLICATIONS} AND (pubupdate OR pubdelete))")


def _holds(relation: Relation, condition: str) -> bool:
    query = f"SELECT {condition} FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
    query += " WHERE (nspname, relname) = (%s, %s)"
    return relation.facts.may_be_published and bool(one(relation.cursor, query, relation.sql.strings))


def set_identity(relation: Relation) -> None:
    """Set REPLICA IDENTITY FULL, which blocks readers until the transaction ends."""
    relation.cursor.execute(SQL("ALTER TABLE ONLY {} REPLICA IDENTITY FULL").format(relation.sql))


def try_to_set_identity(relation: Relation) -> None:
    """Set the replica identity, unless the table is busy or another role's. Inserts work without one."""
    try:
        relation.cursor.execute(f"SAVEPOINT identity; SET LOCAL lock_timeout = '{DDL_LOCK_TIMEOUT}'")
        set_identity(relation)
    except (LockNotAvailable, InsufficientPrivilege):
        relation.cursor.execute("ROLLBACK TO identity")
