"""Words that mean no value."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from headrace import Boolean, Date, Files, Integer, Json, Money, Table, Text
from support.reading import pasted, typed

FOLDER = Files("in/*.csv")


def column(tmp_path, values, **options):
    columns, found = typed(tmp_path, "id;v\n" + "".join(f"{row};{v}\n" for row, v in enumerate(values)), **options)
    return *columns["v"], found


@pytest.mark.parametrize("word", ["NULL", "null", r"\N", "N/A", " n/a ", "#N/A"])
def test_among_numbers_or_dates_the_usual_words_are_gaps_and_among_words_they_stay(tmp_path, word):
    text = f"n;price;day;name;answer\n5;1,5;25/03/2031;Ann;yes\n{';'.join([word] * 5)}\n7;2;26/03/2031;Bo;no\n"
    columns, found = typed(tmp_path, text)
    assert columns["n"] == ("bigint", ["5", None, "7"])
    assert columns["price"] == ("numeric", ["1.5", None, "2.0"])
    assert columns["day"] == ("date", ["2031-03-25", None, "2031-03-26"])
    if word != r"\N":  # which a database's dump has for a gap in any column
        assert [columns[name][1][1].strip() for name in ("name", "answer")] == [word.strip()] * 2
        assert found.nulled == {f'{name} is "{word.strip()}"': 1 for name in ("n", "price", "day")}


@pytest.mark.parametrize(
    ("last", "type_", "gaps"), [("5", "bigint", 600), ("2031-03-25", "date", 600), ("x", "text", 0)]
)
def test_the_values_after_many_such_words_decide(tmp_path, last, type_, gaps):
    found_type, _, found = column(tmp_path, ["N/A"] * 600 + [last])
    assert (found_type, sum(found.nulled.values())) == (type_, gaps)


def test_a_late_word_keeps_the_earlier_ones(tmp_path):
    assert column(tmp_path, ["1", "N/A"] * 600 + ["x"])[1][:2] == ["1", "N/A"]


@pytest.mark.parametrize(
    "values",
    [["1", "-", "2"], ["-"] * 9 + ["5"], ["-"] * 600 + ["5"], ["NA"] * 9 + ["5", "6"], ["1", "--", "2", "?", "3"]],
)
def test_a_note_names_the_other_words_as_null(tmp_path, values):
    type_, _, found = column(tmp_path, values)
    assert type_ == "text"
    type_, stored, found = column(tmp_path, values, **pasted(found.notes[0]))
    assert (type_, stored, found.notes) == ("bigint", [v if v.isdigit() else None for v in values[:100]], [])


def test_the_advice_keeps_the_words_that_null_has(tmp_path):
    assert pasted(column(tmp_path, ["1", "-", "2", "?"], null="?")[2].notes[0]) == {"null": ["?", "-"]}


def test_a_column_of_only_dashes_gets_the_note_too(tmp_path):
    assert pasted(column(tmp_path, ["-", "-"])[2].notes[0]) == {"null": ["-"]}


@pytest.mark.parametrize("name", ["f.csv", "f.json", "f.parquet"])
def test_null_holds_in_every_column_of_every_format(tmp_path, name):
    rows = [{"word": "a", "n": 1}, {"word": " - ", "n": -999}, {"word": "a-b", "n": 3}]
    pq.write_table(pa.Table.from_pylist(rows), parquet := pa.BufferOutputStream())
    content = {"f.csv": "word,n\na,1\n - ,-999\na-b,3\n", "f.json": json.dumps(rows)}
    columns, found = typed(tmp_path, content.get(name) or parquet.getvalue().to_pybytes(), name, null=["-", "-999"])
    assert columns == {"word": ("text", ["a", None, "a-b"]), "n": ("bigint", ["1", None, "3"])}
    assert found.nulled == {'word is "-"': 1, 'n is "-999"': 1}


def test_declared_types_take_the_words_as_gaps_except_text(project, warehouse):
    project.write("f.csv", "n,d,b,t,j,must,w\nNULL,N/A,null,NULL,null,1,-\n1,,y,a,1,N/A,-\n")
    columns = {"n": Money(), "d": Date(), "b": Boolean(), "t": Text(), "j": Json(), "must": Integer(required=True)}
    project.load(Files("f.csv", null="-"), columns=columns)
    assert warehouse.texts("t") == [(None, None, None, "NULL", "null", "1", None)]
    [(_, _, reason, original)] = warehouse.rejects()
    assert (reason, original["must"], original["w"]) == ("must is missing", "N/A", "-")


def test_a_later_file_has_gaps_and_the_reason_for_a_dash_names_null(project, warehouse):
    project.write("in/a.csv", "id,n\n1,5\n")
    project.load(FOLDER)
    project.write("in/b.csv", "id,n\n2,NULL\n3,-\n4,x\n")
    outcome = project.load(FOLDER)
    assert outcome.nulled == {'n is "NULL"': 1}
    dash, other = (reason for _, _, reason, _ in warehouse.rejects())
    assert other == "n is not a whole number"
    project.load(Files("in/*.csv", **pasted(dash)))
    assert warehouse.texts("t") == [("1", "5"), ("2", None), ("3", None)]


@pytest.mark.parametrize("together", [True, False])
def test_it_does_not_matter_which_files_share_a_run(project, warehouse, together):
    files = ["1,N/A,NULL,N/A", "2,5,25/03/2031,open", "3,N/A,NULL,N/A", "4,6,2031-03-26,shut"]
    for number, row in enumerate(files):
        project.write(f"in/{number}.csv", f"id,n,d,word\n{row}\n")
        if not together or number == 3:
            project.load(FOLDER)
    assert warehouse.types("t") == {"id": "bigint", "n": "bigint", "d": "date", "word": "text"}
    assert warehouse.column("SELECT word FROM t ORDER BY id") == ["N/A", "open", "N/A", "shut"]
    assert [row[1:3] for row in warehouse.texts("t")] == [
        (None, None),
        ("5", "2031-03-25"),
        (None, None),
        ("6", "2031-03-26"),
    ]


def test_a_file_of_gaps_fits_between_files_with_their_own_spellings(project, warehouse):
    for name, day in {"a": "25/03/2031", "b": "NULL", "c": "03/26/2031"}.items():
        project.write(f"in/{name}.csv", f"id,d\n{name},{day}\n")
    assert project.load(FOLDER).nulled == {'d is "NULL"': 1}
    assert warehouse.texts("t") == [("a", "2031-03-25"), ("b", None), ("c", "2031-03-26")]


def test_an_adopted_text_column_keeps_the_usual_words_but_not_those_of_null(project, warehouse):
    warehouse.execute("CREATE TABLE t (id bigint, n text)")
    project.write("in/a.csv", "id,n\n1,5\n2,NULL\n3,-\n")
    project.load(Files("in/*.csv", null="-"), Table("t", mode="append"), adopt=True)
    assert warehouse.texts("t") == [("1", "5"), ("2", "NULL"), ("3", None)]


@pytest.mark.parametrize(
    ("leaves", "type_", "stored"), [(False, "bigint", ["1200", None]), (True, "text", ["1,200", "NULL"])]
)
def test_a_text_column_gets_a_type_only_if_all_its_rows_are_read_again(project, warehouse, leaves, type_, stored):
    first = project.write("in/a.csv", "id,n\n1,5\n")
    project.write("in/b.csv", 'id,n\n2,"1,200"\n3,NULL\n')
    project.load(FOLDER, columns={"n": Text()})
    if leaves:
        first.unlink()
    project.load(FOLDER)
    assert warehouse.types("t")["n"] == type_
    assert warehouse.column("SELECT n::text FROM t ORDER BY id") == ["5", *stored]
