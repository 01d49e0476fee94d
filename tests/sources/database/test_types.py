"""Every PostgreSQL type arrives with its value and its type, also through pandas."""

import json
import os
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace import Database, Schema, Table, rowwise
from support.postgres import Server

TEXT = st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"]), max_size=12) | st.sampled_from(
    ["", "\\N", "\\.", "\r\n", "\t\\t", "NULL", '"', "\ufeff", "\b\f\v"]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=4,
).map(json.dumps)
ENDS = ["infinity", "-infinity", "4713-01-01 BC", "0001-02-29 BC", "10000-01-01"]


def some(*texts):
    return st.sampled_from(texts)


def integers(bits):
    return st.integers(-(2**bits), 2**bits - 1) | some(-(2**bits), 2**bits - 1)


def decimals(digits, scale):
    return st.integers(1 - 10**digits, 10**digits - 1).map(lambda number: f"{number}e{-scale}")


TYPES = {
    "smallint": integers(15),
    "integer": integers(31),
    "bigint": integers(63),
    "real": st.floats(width=32),
    "double precision": st.floats(),
    "numeric": st.decimals(allow_nan=False)
    | some("NaN")
    | decimals(40, 12)
    | decimals(90, 3)
    | some("1.5", "1.50", "1e-300"),
    "numeric(12,2)": decimals(12, 2) | some("NaN"),
    "numeric(38,0)": decimals(38, 0),
    "numeric(37,37)": decimals(37, 37),
    "numeric(60,9)": decimals(60, 9),
    "money": decimals(15, 2).map(lambda text: format(Decimal(text), "f")),
    "boolean": st.booleans(),
    "text": TEXT,
    "character varying(12)": TEXT,
    "character(12)": TEXT,
    '"char"': some("a", ""),
    "name": TEXT,
    "bytea": st.binary(max_size=9).map(lambda data: "\\x" + data.hex()),
    "uuid": st.uuids(),
    "date": st.dates() | some(*ENDS, "5874897-12-31"),
    "timestamp without time zone": st.datetimes() | some(*ENDS, "294276-12-31 23:59:59.999999"),
    "timestamp with time zone": st.datetimes() | some(*ENDS, "1890-01-01 12:00+05:53:28"),
    "timestamp(0) with time zone": st.datetimes(),
    "time without time zone": st.times() | some("24:00"),
    "time with time zone": some("12:00+05:30", "24:00-08"),
    "interval": some("1 mon", "30 days", "720 hours", "-1 year 2 days -00:00:00.000001", "178000000 years"),
    "json": JSON | some('{"a": 1,  "a": 2}', "1.0e2"),
    "jsonb": JSON | some("1.00"),
    "text[]": some('{"a,b",NULL,""}', "{}", "{{a},{b}}", "[0:1]={a,b}"),
    "numeric(5,1)[]": some("{1.5,NULL,NaN}"),
    "inet": some("10.0.0.1/8", "::1"),
    "cidr": some("10.0.0.0/8"),
    "macaddr": some("08:00:2b:01:02:03"),
    "bit(3)": some("010"),
    "bit varying": some("", "1011"),
    "point": some("(0.1,-2e30)"),
    "polygon": some("((0,0),(1,1),(1,0))"),
    "int4range": some("empty", "[1,5)", "(,)"),
    "tstzmultirange": some("{[2031-01-01,infinity)}"),
    "tsvector": some("a:1A 'b c'"),
    "tsquery": some("a & !b"),
    "jsonpath": some("$.a[*] ? (@ > 1)"),
    "xml": some("<a b='1'/>text"),
    "pg_lsn": some("16/B374D848"),
    "oid": some("4294967295"),
}
COLUMNS = [f"c{place}" for place in range(len(TYPES))]
ROWS = st.lists(st.tuples(*(st.none() | values.map(str) for values in TYPES.values())), min_size=1, max_size=6)
TRANSFORMS = {
    "none": None,
    "rowwise": rowwise(lambda rows: rows.iloc[::-1]),
    "plain": lambda rows: rows[rows.index >= 0].copy(),
}


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_every_type_round_trips(project, source, warehouse, transform):
    source.execute(f"CREATE TABLE t ({', '.join(f'{name} {sql}' for name, sql in zip(COLUMNS, TYPES, strict=True))})")

    @settings(max_examples=20)
    @given(ROWS)
    def round_trip(rows):
        source.execute("DELETE FROM t; INSERT INTO t VALUES " + ", ".join(["%s"] * len(rows)), rows)
        project.load(Database("t"), transform=transform)
        assert warehouse.types("t") == source.types("t")
        assert warehouse.texts("t") == source.texts("t")
        assert project.load(Database("t"), transform=transform, force=True).added == 0

    round_trip()


@pytest.fixture
def other_warehouse(project, warehouse):
    """Where the tests run on the oldest version or the newest, one of the other."""
    if not (major := {"14": 18, "18": 14}.get(os.environ.get("HEADRACE_TEST_POSTGRES"))):
        yield warehouse
        return
    server = Server(major=major)
    database = server.create_database()
    os.environ["WAREHOUSE_URL"] = database.url
    yield database
    server.remove()


def test_every_type_is_copied_and_updated_in_a_table_of_its_own(project, source, other_warehouse):
    """One column that needs COPY's text would make all of a table's go as text."""
    source.execute("".join(map("CREATE TABLE {} (id int PRIMARY KEY, a {});".format, COLUMNS, TYPES)))
    values = " UNION ALL ".join(f"SELECT '{name}', id, a::text FROM {{0}}.{name}" for name in COLUMNS)

    @settings(max_examples=6)
    @given(ROWS)
    def round_trip(rows):
        statement = "".join(
            f"DELETE FROM {name}; INSERT INTO {name} VALUES " + ", ".join(["%s"] * len(rows)) + ";" for name in COLUMNS
        )
        source.execute(statement, [pair for column in zip(*rows, strict=True) for pair in enumerate(column)])
        project.load(Database(tables="*"), Schema("app"))
        assert set(other_warehouse.rows(values.format("app"))) == set(source.rows(values.format("public")))

    round_trip()
    assert [other_warehouse.types(f"app.{name}")["a"] for name in COLUMNS] == list(TYPES)
    forced = project.load(Database(tables="*"), Schema("app"), force=True)
    assert (forced.read > 0, forced.tables) == (True, [])


def test_what_only_a_newer_server_has_arrives_in_an_older_one_or_holds_its_table(project, source, other_warehouse):
    if int(source.value("SHOW server_version_num")) < 180_000:
        pytest.skip("it needs PostgreSQL 18")
    source.execute("""
        CREATE TABLE a (id int PRIMARY KEY, rounded numeric(5,-2), twice int GENERATED ALWAYS AS (id * 2) VIRTUAL);
        INSERT INTO a VALUES (1, 1234); CREATE TABLE b AS SELECT 'infinity'::interval AS span
    """)
    outcome = project.run(Database(tables="*"), Schema("app"))
    assert other_warehouse.texts("app.a") == [("1", "1200", "2")]
    assert outcome.error.startswith("t.b: ") and '"infinity"' in outcome.error


def test_every_type_survives_a_new_name(project, source, warehouse):
    source.execute(f"CREATE TABLE t ({', '.join(f'{name} {sql}' for name, sql in zip(COLUMNS, TYPES, strict=True))})")
    renamed = rowwise(lambda rows: rows.add_prefix("x_").reset_index(drop=True))

    @settings(max_examples=8)
    @given(ROWS)
    def round_trip(rows):
        source.execute("DELETE FROM t; INSERT INTO t VALUES " + ", ".join(["%s"] * len(rows)), rows)
        project.load(Database("t"), transform=renamed)
        assert list(warehouse.types("t").values()) == list(source.types("t").values())
        assert warehouse.texts("t") == source.texts("t")

    round_trip()


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_s3_s4_s19_awkward_values(project, source, warehouse, transform):
    source.execute(r"""
        CREATE TYPE mood AS ENUM ('sad'); CREATE DOMAIN small AS numeric(3,1); CREATE TYPE pair AS (a int, b text);
        CREATE TABLE t (word text, big bigint, exact numeric, ratio float8, words text[], doc jsonb, day date,
            mood mood, moods mood[], small small, pair pair);
        INSERT INTO t VALUES
            ('', 9007199254740993, 0.000000000123, 'NaN', '{"a,b",NULL,""}', 'null', 'infinity',
                'sad', '{sad}', 1, '(1,"a b")'),
            (NULL, NULL, 1234567890123456789012345678901234567890, 'Infinity', NULL, NULL, '-infinity',
                NULL, NULL, NULL, NULL),
            ('\N', 1, 1.5, '-Infinity', '{}', '{}', '2031-01-01', NULL, NULL, NULL, NULL),
            ('x', 1, 1.50, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)
    """)
    project.load(Database("t"), transform=transform)
    assert warehouse.texts("t") == source.texts("t")
    assert warehouse.types("t") == source.types("t") | {
        "mood": "text",
        "moods": "text[]",
        "small": "numeric(3,1)",
        "pair": "text",
    }


@pytest.mark.parametrize(
    ("sql", "before", "after"),
    [
        ("bigint", "1", "4294967296"),
        ("numeric", "1.5", "-1.5"),
        ("numeric", "1.5", "1.50"),
        ("float8", "0", "-0"),
        ("interval", "1 day", "24 hours"),
        ("text", "", None),
        ("jsonb", "1.0", "1.00"),
    ],
)
@pytest.mark.parametrize(
    "into", [Table("t"), Table("t", mode="merge", key="id"), Schema("public")], ids=["mirror", "merge", "keyed"]
)
def test_values_that_postgresql_hashes_alike_are_told_apart(project, source, warehouse, into, sql, before, after):
    source.execute(f"CREATE TABLE t (id int PRIMARY KEY, a {sql}); INSERT INTO t VALUES (1, %s)", [before])
    declared = Database(tables="t") if isinstance(into, Schema) else Database("t")
    project.load(declared, into)
    source.execute("UPDATE t SET a = %s", [after])
    project.load(declared, into)
    assert warehouse.texts("t") == source.texts("t")


def test_an_extensions_type_is_kept_where_the_warehouse_has_it(project, source, warehouse):
    source.execute("CREATE EXTENSION citext; CREATE TABLE t AS SELECT 'Ab'::citext AS a")
    assert "lacks the extension" in project.load(Database("t")).notes[0]
    assert warehouse.types("t") == {"a": "text"}
    warehouse.execute("CREATE EXTENSION citext")
    project.load(Database("t"), force=True)
    assert (warehouse.types("t"), warehouse.texts("t")) == ({"a": "citext"}, [("Ab",)])


@pytest.mark.parametrize("transform", [None, rowwise(lambda rows: rows), lambda rows: rows])
def test_a_nan_far_down_a_column_of_money_changes_no_value(project, warehouse, source, monkeypatch, transform):
    monkeypatch.setattr("headrace.sources.database.postgres.transfer.BATCH_BYTES", 2000)
    monkeypatch.setattr("headrace.arrow.batches._enough_bytes", lambda table: 500)
    source.execute(
        "CREATE TABLE t AS SELECT (CASE WHEN n = 700 THEN 'NaN' ELSE (n - 1) / 1e6 END)::numeric(9,6) AS rate"
        " FROM generate_series(1, 1000) n"
    )
    project.load(Database("t"), transform=transform)
    assert warehouse.types("t") == {"rate": "numeric(9,6)"}
    assert warehouse.texts("t") == source.texts("t")
