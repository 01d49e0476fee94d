"""Declared types."""

import pytest

from headrace import Boolean, Date, Files, Integer, Json, Money, Number, Text, Timestamp
from headrace.errors import UsageError

FILE = Files("f.csv")
# For each column: its type in the table, the values that it takes and what they become, and values that it refuses.
TYPES = [
    (Text(), "text", {"007": "007", " a ": " a "}, []),
    (
        Integer(),
        "bigint",
        {"007": "7", "+5": "5", "1,200": "1200", "12.0": "12", "1e3": "1000"},
        ["1.5", "x", "9" * 19],
    ),
    (Integer(decimal=","), "bigint", {"1.250": "1250"}, ["1,250"]),
    (
        Number(),
        "double precision",
        {"1.5": "1.5", "1e-3": "0.001", "NaN": "NaN", "-inf": "-Infinity"},
        ["1e999", "9007199254740993"],
    ),
    (
        Money(),
        "numeric",
        {"£1,200": "1200.00", "(5)": "-5.00", "5-": "-5.00", "EUR 2.5": "2.50"},
        ["free", "1.2.3", "NaN"],
    ),
    (Boolean(), "boolean", {"Y": "true", "0": "false", " off ": "false"}, ["2"]),
    (
        Date(),
        "date",
        {"20310302": "2031-03-02", "25/03/2031": "2031-03-25", "2031-03-02 00:00": "2031-03-02"},
        ["2031-02-30", "2031-03-02 04:00"],
    ),
    (Date(format="%m/%d/%y"), "date", {"02/03/31": "2031-02-03"}, ["25/03/31"]),
    (
        Timestamp(),
        "timestamp without time zone",
        {"2031-03-02T04:05": "2031-03-02 04:05:00", "2 Mar 2031": "2031-03-02 00:00:00"},
        ["2031-03-02 25:00"],
    ),
    (Timestamp(), "timestamp with time zone", {"2031-03-02T04:05+01:00": "2031-03-02 03:05:00+00"}, ["soon"]),
    (
        Timestamp(zone="Europe/Oslo"),
        "timestamp with time zone",
        {"2031-07-01 12:00": "2031-07-01 10:00:00+00", "2031-07-01T12:00Z": "2031-07-01 12:00:00+00"},
        ["2031-03-30 02:30", "2031-10-26 02:30"],
    ),
    (Json(), "jsonb", {"[1.10]": "[1.10]", "null": "null"}, ["{", "NaN"]),
]


@pytest.mark.parametrize(("column", "type_", "taken", "refused"), TYPES, ids=[each[1] for each in TYPES])
def test_a_type_takes_its_spellings_and_rejects_the_rest(project, warehouse, column, type_, taken, refused):
    values = [*taken, " " * (type_ != "text"), *refused]
    project.write(
        "f.csv", "id,v\n" + "".join(f'{row},"{value}"\n'.replace('""', "") for row, value in enumerate(values))
    )
    project.load(FILE, columns={"v": column})
    assert warehouse.types("t")["v"] == type_
    assert warehouse.column("SELECT v::text FROM t ORDER BY id") == [*taken.values(), None]
    assert [original["v"] for *_, original in warehouse.rejects()] == refused


def test_on_invalid_null_keeps_the_row_and_counts_the_value(project, warehouse):
    project.write("f.csv", "id,n\n1,5\n2,many\n3,\n")
    outcome = project.load(FILE, columns={"n": Integer(on_invalid="null")})
    assert (outcome.rejected, outcome.nulled) == (0, {"n is not a whole number": 1})
    assert warehouse.texts("t") == [("1", "5"), ("2", None), ("3", None)]


def test_a_required_column_rejects_a_gap_and_each_row_counts_once(project, warehouse):
    project.write("f.csv", "id,name,n\n1,Ann,5\n2,  ,5\n3,,x\n4,Di,\n")
    outcome = project.load(FILE, columns={"name": Text(required=True), "n": Integer(required=True)})
    assert outcome.reasons == {"name is missing": 1, "n is not a whole number": 1, "n is missing": 1}
    assert warehouse.texts("t") == [("1", "Ann", "5")]


def test_source_lists_the_headers_that_a_column_may_have(project, warehouse):
    for name, header in {"a": "Betrag (€)", "b": "SUM", "c": "Amount"}.items():
        project.write(f"in/{name}.csv", f"id,{header}\n{name},5\n")
    project.load(Files("in/*.csv"), columns={"amount": Integer(source=["Betrag (€)", "sum"])})
    assert warehouse.types("t") == {"id": "text", "amount": "bigint"}
    assert warehouse.column("SELECT amount FROM t") == [5] * 3


def test_a_declared_column_that_the_source_lacks_is_an_error(project):
    project.write("f.csv", "amount\n5\n")
    outcome = project.run(FILE, columns={"amuont": Money()})
    assert outcome.error == "The source has no column amuont."
    assert "Did you mean 'amount'?" in outcome.way_on


def test_a_column_without_values_has_its_declared_type(project, warehouse):
    project.write("f.csv", "id,a,b,c\n1,,,\n")
    project.load(FILE, columns={"a": Money(), "b": Date(), "c": Json()})
    assert warehouse.types("t") == {"id": "bigint", "a": "numeric", "b": "date", "c": "jsonb"}


def test_typed_values_are_converted_too(project, warehouse):
    project.write("f.json", '[{"a": 1.125, "b": 7, "c": "12,5", "d": 1}, {"a": 2.644, "b": 8, "c": "1", "d": 0}]')
    project.load(Files("f.json", decimal=","), columns={"a": Number(), "b": Text(), "c": Money(), "d": Boolean()})
    assert warehouse.texts("t") == [("1.125", "7", "12.50", "true"), ("2.644", "8", "1.00", "false")]


@pytest.mark.parametrize(
    ("column", "values", "option"),
    [(Date(), "02/03/2031", "date_format="), (Date(), "25/03/31", '"%d/%m/%y"'), (Money(), "1.250", "decimal=")],
)
def test_f4_an_ambiguous_declared_column_is_an_error_that_names_the_option(project, column, values, option):
    project.write("f.csv", f"id;v\n1;{values}\n")
    outcome = project.run(FILE, columns={"v": column})
    assert outcome.error.startswith("f.csv: the column v is ambiguous")
    assert option in outcome.way_on


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: Text(requird=True), "Did you mean 'required'"),
        (lambda: Integer(on_invalid="nul"), "Did you mean 'null'"),
        (lambda: Money(decimal=2), "The decimal mark cannot be 2"),
        (lambda: Date(format="%d/%m"), "has no year"),
        (lambda: Timestamp(zone="Oslo"), "There is no time zone 'Oslo'"),
    ],
)
def test_a_mistake_fails_when_it_is_declared(declare, message):
    with pytest.raises(UsageError, match=message):
        declare()
