"""The schema `headrace`. A released step is never edited: a change of format is a new step at the end."""

from psycopg2.errors import InsufficientPrivilege

from headrace.clients.postgres.connection import Cursor, one, transaction
from headrace.errors import HeadraceError

STEPS = [
    """
    CREATE TABLE headrace.version (number integer NOT NULL);
    INSERT INTO headrace.version VALUES (0);

    CREATE TABLE headrace.ledgers (
        id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        destination text NOT NULL UNIQUE,
        pipeline text NOT NULL,
        adhoc boolean NOT NULL,
        generation text NOT NULL,
        stamp text NOT NULL DEFAULT '',
        last_part bigint NOT NULL,
        rows bigint,
        memory json NOT NULL
    );
    CREATE TABLE headrace.parts (
        ledger integer NOT NULL,
        id bigint NOT NULL,
        name text NOT NULL,
        fingerprint text NOT NULL,
        hint text NOT NULL,
        size bigint NOT NULL,
        code text NOT NULL,
        rows_read bigint NOT NULL,
        rows_rejected bigint NOT NULL,
        PRIMARY KEY (ledger, id)
    );
    CREATE TABLE headrace.rejects (
        pipeline text NOT NULL,
        part text NOT NULL,
        line bigint,
        reason text NOT NULL,
        original jsonb,
        rejected_at timestamptz NOT NULL DEFAULT now(),
        ledger integer NOT NULL,
        part_id bigint NOT NULL
    );
    CREATE INDEX ON headrace.rejects (ledger, part_id);

    CREATE TABLE headrace.pipelines (
        name text NOT NULL,
        adhoc boolean NOT NULL,
        destination text,
        running boolean NOT NULL DEFAULT false,
        waiting text NOT NULL DEFAULT '',
        first_attempt timestamptz NOT NULL,
        last_attempt timestamptz,
        last_success timestamptz,
        last_change timestamptz,
        error text NOT NULL DEFAULT '',
        way_on text NOT NULL DEFAULT '',
        PRIMARY KEY (name, adhoc)
    );
    CREATE TABLE headrace.runs (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        pipeline text NOT NULL,
        adhoc boolean NOT NULL,
        started_at timestamptz NOT NULL,
        changed boolean NOT NULL,
        outcome jsonb NOT NULL
    );
    CREATE INDEX ON headrace.runs (pipeline, adhoc, changed, id);

    CREATE TABLE headrace.edits (relation oid NOT NULL);
    CREATE FUNCTION headrace.note_edit() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = '' AS $$
    BEGIN
        IF pg_catalog.current_setting('headrace.loading', true) IS DISTINCT FROM TG_RELID::text THEN
            INSERT INTO headrace.edits VALUES (TG_RELID);
        END IF;
        RETURN NULL;
    END $$;
    """,
    """
    -- A table in a publication refuses UPDATE and DELETE unless it has a replica identity.
    ALTER TABLE headrace.version REPLICA IDENTITY FULL;
    ALTER TABLE headrace.rejects REPLICA IDENTITY FULL;
    ALTER TABLE headrace.edits REPLICA IDENTITY FULL;

    -- In a merge, what a rejected row is a version of. A hash index takes keys of any length.
    ALTER TABLE headrace.rejects ADD key text, ADD order_by jsonb;
    CREATE INDEX ON headrace.rejects USING hash (key) WHERE key <> '';

    CREATE VIEW headrace.part_names AS
        SELECT ledgers.destination, parts.id AS _part, parts.name
        FROM headrace.parts JOIN headrace.ledgers ON ledgers.id = parts.ledger;
    """,
    """
    -- A pipeline has a ledger for each stream of its source.
    ALTER TABLE headrace.ledgers ADD stream text NOT NULL DEFAULT '', ADD stream_state json;
    """,
    """
    ALTER TABLE headrace.ledgers ADD changed_at timestamptz;
    ALTER TABLE headrace.pipelines
        ADD stamp text NOT NULL DEFAULT '', ADD source_state json, ADD read_at timestamptz, ADD behind json;

    -- One statement may load several tables.
    CREATE OR REPLACE FUNCTION headrace.note_edit() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = '' AS $$
    BEGIN
        IF (TG_RELID::text = ANY(string_to_array(current_setting('headrace.loading', true), ' '))) IS NOT TRUE THEN
            INSERT INTO headrace.edits VALUES (TG_RELID);
        END IF;
        RETURN NULL;
    END $$;
    """,
]


def migrate(cursor: Cursor) -> None:
    """Bring the schema up to this version's format."""
    try:
        if _version(cursor) == len(STEPS):
            return
        with transaction(cursor):
            cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended('headrace migrations', 0))")
            if not one(cursor, "SELECT true FROM pg_namespace WHERE nspname = 'headrace'"):
                cursor.execute("CREATE SCHEMA headrace")
            for step in STEPS[_version(cursor) :]:
                cursor.execute(step)
            cursor.execute("UPDATE headrace.version SET number = %s", [len(STEPS)])
    except InsufficientPrivilege as error:
        raise HeadraceError(
            f"Headrace cannot set up its schema `headrace` in the warehouse: {error.diag.message_primary}.",
            _how_to_get_privilege(cursor),
        ) from None


def _how_to_get_privilege(cursor: Cursor) -> str:
    if not one(cursor, "SELECT true FROM pg_namespace WHERE nspname = 'headrace'"):
        return "Grant this user CREATE on the database, or create that schema with this user as its owner."
    owner = one(
        cursor,
        "SELECT tableowner FROM pg_tables WHERE schemaname = 'headrace' AND NOT pg_has_role(tableowner, 'USAGE')",
    )
    if owner:
        return f"Its tables belong to the role {owner}. Run Headrace as that role, or grant that role to this user."
    return "Grant this user USAGE and CREATE on the schema `headrace`."


def _version(cursor: Cursor) -> int:
    exists = one(cursor, "SELECT true FROM pg_tables WHERE schemaname = 'headrace' AND tablename = 'version'")
    version = one(cursor, "SELECT number FROM headrace.version") if exists else 0
    if version > len(STEPS):
        raise HeadraceError(
            f"The warehouse has format {version}, and this Headrace knows formats up to {len(STEPS)}.",
            "Upgrade Headrace.",
        )
    return version
