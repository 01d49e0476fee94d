"""A table that logical replication publishes."""

from psycopg2.errors import InsufficientPrivilege, LockNotAvailable
from psycopg2.sql import SQL

from headrace.clients.postgres.connection import one
from headrace.destinations.postgres.relation import READER_PATIENCE, Relation

# A partition may be listed under one of its parents.
_PUBLICATIONS = """
    SELECT FROM pg_publication p, pg_get_publication_tables(p.pubname::text) listed
    WHERE (listed.relid = c.oid OR listed.relid IN (SELECT relid FROM pg_partition_ancestors(c.oid)))
"""


def is_published(relation: Relation) -> bool:
    return one(relation.cursor, f"SELECT EXISTS ({_PUBLICATIONS}) FROM pg_class c WHERE oid = %s", [relation.oid()])


def lacks_identity(relation: Relation) -> bool:
    """Whether the server would refuse to update or delete a row, as a subscriber could not tell which row is meant."""
    query = f"""
        SELECT true FROM pg_class c
        WHERE oid = %s AND pg_get_replica_identity_index(oid) IS NULL AND relreplident <> 'f'
            AND EXISTS ({_PUBLICATIONS} AND (pubupdate OR pubdelete))
    """
    return bool(one(relation.cursor, query, [relation.oid()]))


def give_identity(relation: Relation) -> None:
    """Readers wait from here until the transaction ends."""
    relation.cursor.execute(SQL("ALTER TABLE ONLY {} REPLICA IDENTITY FULL").format(relation.sql))


def try_to_give_identity(relation: Relation) -> None:
    """Not if it is in use, or someone else's. A load that only adds rows goes through all the same."""
    try:
        relation.cursor.execute(f"SAVEPOINT identity; SET LOCAL lock_timeout = '{READER_PATIENCE}'")
        give_identity(relation)
    except (LockNotAvailable, InsufficientPrivilege):
        relation.cursor.execute("ROLLBACK TO identity")
