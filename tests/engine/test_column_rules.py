"""`include` and `hash`, and nested keys, for the sources that do not apply them themselves."""

import hmac
import json
import os
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace
from headrace import Files, Integer, Pipeline, Records, Source, Table, Text, rowwise
from headrace.arrow.hashing import Hasher
from headrace.contracts.column_rules import ColumnRules, key_digest
from headrace.contracts.streams import Listing, StreamInfo
from headrace.errors import HeadraceError, UsageError
from headrace.sources.in_memory import InMemory
from support.leaks import SECRET, leaks

KEY = "a key for the tests"
APPEND = Table("t", mode="append")


@pytest.fixture(autouse=True)
def key(environment):
    os.environ["HASH_KEY"] = KEY


def digest(text, key=KEY):
    return hmac.new(key.encode(), text.encode(), "sha256").hexdigest()


HASHED = digest(SECRET)


def preview(data, columns=None, **options):
    declared = {"source": Files("unused", **options), "into": Table("t"), "columns": columns or {}}
    return headrace.preview(type(Pipeline)("T", (Pipeline,), declared), data)


def rows(data, **options):
    frame = preview(data, **options).rows
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def file(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize("key", ["k", "é" * 32, "k" * 65])
def test_a_digest_is_the_hmac_of_the_text(key):
    values = pa.array(["skipped", "Zoë", None, "", "Zoë"])[1:]
    hashed = Hasher(key.encode()).column(pa.field("a", pa.string()), values)
    assert hashed.to_pylist() == [digest("Zoë", key), None, digest("", key), digest("Zoë", key)]


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ([42, None], "42"),
        ([12345678901234.0, 0.5], "12345678901234"),
        ([1e-7], "0.0000001"),
        ([Decimal("100.00"), Decimal("0.125")], "100"),
        ([True], "true"),
        ([date(2031, 3, 25)], "2031-03-25"),
        ([datetime(2031, 3, 25, 14, 30)], "2031-03-25 14:30:00"),
        (["Zoë", {"a": 1}], "Zoë"),
        ([{"b": [1.50], "a": None}], '{"a": null, "b": [1.5]}'),
    ],
)
def test_a_values_text_does_not_depend_on_its_neighbours_or_its_depth(values, text):
    pipeline = type(Pipeline)("T", (Pipeline,), {"source": Records(list, hash=["a", "b.c"]), "into": APPEND})
    first = headrace.preview(pipeline, [{"a": value, "b": {"c": value}} for value in values]).rows.iloc[0]
    assert (first["a"], json.loads(first["b"])) == (digest(text), {"c": digest(text)})


def test_a_number_hashes_alike_from_every_format(tmp_path):
    pq.write_table(pa.table({"n": [42, None]}), tmp_path / "a.parquet")
    sources = [
        file(tmp_path, "a.csv", "id,n\n1,42\n2,\n"),
        file(tmp_path, "b.csv", "id,n\n1,42\n2,-\n"),
        file(tmp_path, "a.json", '[{"n": 42}, {"n": null}, {"n": 0.25}]'),
        tmp_path / "a.parquet",
        pd.DataFrame({"n": [42, None]}),
    ]
    assert [[row["n"] for row in rows(each, hash="n", null="-")[:2]] for each in sources] == [[digest("42"), None]] * 5


ORDER = {"id": 1, "Customer": {"eMail": SECRET, "name": "Ann"}, "lines": [{"card": SECRET, "n": 2}, {"n": 3}, 4]}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            {"exclude": ["customer.e_mail", "lines.card"]},
            {"id": 1, "customer": {"name": "Ann"}, "lines": [{"n": 2}, {"n": 3}, 4]},
        ),
        (
            {"hash": ["Customer.eMail", "lines.card"], "exclude": ["id", "lines.n"]},
            {"customer": {"eMail": HASHED, "name": "Ann"}, "lines": [{"card": HASHED}, {}, 4]},
        ),
        ({"include": ["customer.name", "lines.n"]}, {"customer": {"name": "Ann"}, "lines": [{"n": 2}, {"n": 3}, None]}),
        (
            {"include": "customer", "exclude": "customer.name", "hash": "customer.eMail"},
            {"customer": {"eMail": HASHED}},
        ),
        ({"include": "id", "hash": "customer.eMail"}, {"id": 1}),
    ],
)
def test_nested_keys(tmp_path, options, expected):
    pq.write_table(pa.Table.from_pylist([ORDER | {"lines": ORDER["lines"][:1]}]), tmp_path / "a.parquet")
    [row] = rows(file(tmp_path, "a.jsonl", json.dumps(ORDER)), **options)
    assert {name: json.loads(str(value)) for name, value in row.items()} == expected
    assert SECRET not in str(rows(tmp_path / "a.parquet", **options))


def test_a_dotted_name_is_also_a_flat_header_a_key_with_dots_and_a_key_in_text(tmp_path):
    path = file(tmp_path, "a.csv", f'id,a.b,c\n1,{SECRET},"{{""d.e"": ""{SECRET}""}}"\n2,,{{open\n')
    assert rows(path, hash=["a.b", "c.d.e"]) == [
        {"id": 1, "a_b": HASHED, "c": f'{{"d.e": "{HASHED}"}}'},
        {"id": 2, "a_b": None, "c": "{open"},
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hash": "line"}, "`hash` names 'line', and the source has no such column. Did you mean 'lines'?"),
        ({"include": ["id", "line"]}, "`include` names 'line', and the source has no such column"),
        ({"exclude": "customer.mail"}, "No value of customer has the key 'mail'."),
        ({"hash": "customer_name"}, "`hash` names 'customer_name'"),
        ({"hash": "id", "columns": {"id": Integer()}}, "The column id is hashed, so it is text and not Integer."),
        ({"hash": True}, "`hash` cannot hold True."),
    ],
)
def test_mistakes_are_errors(options, message):
    with pytest.raises(HeadraceError) as error:
        preview([ORDER], **options)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("options", "text", "problem"),
    [
        ({"hash": "card"}, "id,,n\n2,SECRET,6\n", "no name, so it may be 'card', which `hash` names."),
        ({"hash": "card"}, "Ann,SECRET,Kansas City\nbob,SECRET,x\n", "nor any column of the other files"),
        ({"hash": "card"}, "id,payment,n\nkey,card,count\n2,SECRET,6\n", "near its header and not in it"),
        ({"hash": "card"}, "id,card,n\n4,SECRET,x\nN,Id,Card\nx,5,SECRET\n", "it has a second header"),
        ({"include": "n"}, "id,card,n\n4,SECRET,x\nN,Id,Card\nx,5,SECRET\n", "it has a second header"),
        ({"include": "n"}, "Ann,SECRET,Kansas City\nbob,SECRET,x\n", "has no column that `include` names"),
    ],
)
def test_a_file_whose_columns_cannot_be_named_is_held(tmp_path, options, text, problem):
    file(tmp_path, "a.csv", text)
    file(tmp_path, "b.csv", "id,card,n\n1,SECRET,5\n")
    with pytest.raises(HeadraceError) as error:
        preview(tmp_path / "*.csv", **options)
    assert (problem in str(error.value), SECRET in str(error.value)) == (True, False)


def test_files_leave_no_plain_value_behind(project, warehouse):
    project.write("in/a.csv", "id,card,note,card\n1,SECRET,SECRET,SECRET\nx,SECRET,SECRET,SECRET\n2,SECRET\n")
    project.write("in/b.csv", "id,PAN\n3,SECRET\n")
    source = Files("in/*.csv", include=["id", "card", "pan"], hash="card")
    outcome = project.load(source, columns={"id": Integer(), "card": Text(source="PAN")})
    assert warehouse.texts("t") == [("1", HASHED, HASHED), ("3", HASHED, None)]
    assert (outcome.rejected, outcome.notes, leaks(project, warehouse, outcome)) == (2, [], [])

    project.write("in/c.csv", "id,card,note,Phone\n4,SECRET,SECRET,SECRET\n")
    outcome = project.load(source, columns={"id": Integer(), "card": Text(source="PAN")})
    assert outcome.notes == ["New in the source, and left out as `include` does not name it: phone."]
    assert (list(warehouse.types("t")), leaks(project, warehouse, outcome)) == (["id", "card", "card_2"], [])


def test_a_new_rule_or_key_reuses_no_checkpoint(project, warehouse):
    project.write("a.csv", "id,card\n1,SECRET\n")
    project.load(Files("a.csv"), dry_run=True)
    source = Files("a.csv", hash="card")
    del os.environ["HASH_KEY"]
    fingerprints = {source.fingerprint()}
    assert project.run(source).error == "HASH_KEY is not set, and `hash` needs it."
    assert leaks(project, warehouse) == []
    for key in (KEY, "another key"):
        os.environ["HASH_KEY"] = key
        fingerprints.add(source.fingerprint())
        assert project.load(source, dry_run=True).samples["added"] == [{"id": "1", "card": digest(SECRET, key)}]
    assert (len(fingerprints), len(key_digest()), KEY in str(fingerprints)) == (3, 32, False)


def test_without_the_key_no_function_is_called(project):
    del os.environ["HASH_KEY"]
    calls = []
    assert "HASH_KEY is not set" in project.run(Records(lambda: calls.append(1), hash="card"), APPEND).error
    assert calls == []


def test_waiting_calls_are_masked_once_and_follow_new_rules(project, warehouse):
    def row(n, text=""):
        return {"n": n, "card": SECRET, "to": {"mail": SECRET, "pin": SECRET, "city": text}, "note": SECRET}

    answers = [[row(1)], [row(2), row(3, "cut \ud83d")], []]
    source = Records(lambda: answers.pop(0), hash=["card", "to.mial"])
    assert "`hash` names 'to.mial'" in project.run(source, APPEND).error

    source = replace(source, hash=["card", "to.mail"], exclude="to.pin", include=["n", "card", "to"])
    assert "ZeroDivisionError" in project.run(source, APPEND, transform=rowwise(lambda rows: 1 / 0)).error
    assert (len(list(project.root.glob("data/records/t/*.arrow"))), leaks(project, warehouse)) == (2, [])

    outcome = project.load(source, APPEND)
    assert warehouse.rows('SELECT n, card, "to" FROM t ORDER BY n') == [
        (n, HASHED, {"mail": HASHED, "city": ""}) for n in (1, 2)
    ]
    assert (outcome.rejected, leaks(project, warehouse, outcome)) == (1, [])


def test_a_note_says_what_a_waiting_call_lacks(project, warehouse):
    answers = [[{"n": 1, "name": "Ann"}], []]
    source = Records(lambda: answers.pop(0), include=["n", "nmae"])
    assert "Did you mean 'name'?" in project.run(source, APPEND).way_on
    outcome = project.load(replace(source, include=["n", "name"]), APPEND)
    assert "name is NULL in the calls that were saved while it was left out." in outcome.notes


def test_a_source_of_ones_own_takes_them_as_attributes(project, warehouse):
    class People(Source):
        include = ("id", "card")
        hash = "card"

        def parts(self):
            return {"a": 1}

        def read(self, names):
            yield "a", [{"id": 1, "card": SECRET, "pin": SECRET}, {"id": 2, "card": None}]

    outcome = project.load(People())
    assert (warehouse.texts("t"), leaks(project, warehouse, outcome)) == ([("1", HASHED), ("2", None)], [])


def test_a_method_named_hash_is_no_option():
    class Own(Source):
        def hash(self, part):
            return part

    assert Own().column_rules() == ColumnRules()
    with pytest.raises(UsageError, match=r"source = Files\(..., hash="):
        type(Pipeline)("T", (Pipeline,), {"source": Own(), "into": Table("t"), "hash": ["card"]})


def test_a_stream_that_applies_the_rules_itself_has_only_its_very_headers_hashed(project, warehouse):
    class Listed(InMemory):
        info = StreamInfo(drops_excluded=True)

        def listing(self, ledger, known):
            return Listing(
                super().listing(ledger, known).parts, rules=ColumnRules(exclude=("n",), hash=("Card", "a.b"))
            )

    source = Listed([{"card": "1", "Card": SECRET, "N": 2, "a": {"b": 3}}], Records(list, hash="people.Card"))
    project.load(source)
    assert warehouse.rows("SELECT card, card_2, n, a FROM t") == [("1", HASHED, 2, {"b": 3})]


def test_load_has_a_flag_for_each(project, warehouse):
    project.write("a.jsonl", json.dumps(ORDER))
    flags = ["--include", "id,Customer", "--hash", "customer.eMail", "--exclude", "customer.name"]
    result = project.cli("load", "a.jsonl", "--into", "t", *flags)
    assert result.returncode == 0, result.stderr
    assert warehouse.rows("SELECT id, customer FROM t") == [(1, {"eMail": HASHED})]
    assert leaks(project, warehouse, result.stdout, result.stderr) == []
