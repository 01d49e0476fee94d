import io
import json
import zipfile
from decimal import Decimal

import pandas as pd
import pytest

from headrace import Files
from headrace.cli.inspection import inspect_files
from headrace.contracts.parts import PartsHeld
from support.reading import pasted, raw, save, suggested

FRAME = pd.DataFrame({"name": ["Ann", "Bo", None], "qty": [1, 2, 3]})
ROWS = [("Ann", 1), ("Bo", 2), (None, 3)]
LISTS = [list(row) for row in ROWS]
OBJECTS = [{"name": name, "qty": qty} for name, qty in ROWS]


def read(tmp_path, value, **options):
    return raw(tmp_path, value if isinstance(value, str) else json.dumps(value), "f.json", **options)


@pytest.mark.parametrize(
    "value",
    [
        *(FRAME.to_json(orient=orient, indent=indent) for orient in ("columns", "index", "split") for indent in (0, 2)),
        FRAME.to_json(orient="table", index=False),
        {"name": ["Ann", "Bo", None], "qty": [1, 2, 3]},
        {"name": {"1": "Bo", "0": "Ann"}, "qty": {"2": 3, "1": 2, "0": 1}},
        [["name", "qty"], *LISTS],
        [OBJECTS[:2], [], OBJECTS[2:]],
        '["name", "qty"]\n["Ann", 1]\n["Bo", 2]\n[null, 3]\n',
        {"columns": ["name", "qty"], "rows": LISTS},
        {"rows": LISTS, "truncated": False, "columns": ["name", "qty"]},
        {"columns": [{"name": "name", "type": "text"}, {"name": "qty"}], "body": LISTS},
        {"meta": {"view": {"id": "x", "columns": [{"name": "name"}, {"name": "qty"}]}}, "data": LISTS},
        {"majorDimension": "ROWS", "values": [["name", "qty"], *LISTS]},
        {"took": 3, "hits": {"total": 3, "hits": OBJECTS}},
        {"data": {"people": OBJECTS}},
        {"form": "a", "fields": OBJECTS},
        {"result": {"fields": [{"id": "name"}], "records": OBJECTS}},
    ],
)
def test_each_layout_gives_the_same_table(tmp_path, value):
    found = read(tmp_path, value)
    assert (found.headers, found.rows, found.rejects, found.error) == (["name", "qty"], ROWS, {}, "")
    if suggested(found.notes):
        assert len(read(tmp_path, value, **pasted(found.notes)).rows) == 1


@pytest.mark.parametrize("orient", ["columns", "index", "split"])
@pytest.mark.parametrize("labels", [[2029, 2031, 2030], ["2031-03-01", "2031-03-02", "2031-03-03"]])
def test_labels_that_do_not_just_count_the_rows_are_a_column(tmp_path, orient, labels):
    found = read(tmp_path, FRAME.set_axis(labels).to_json(orient=orient))
    assert found.headers == ["index", "name", "qty"]
    assert found.rows == [(label, *row) for label, row in zip(labels, ROWS, strict=True)]


@pytest.mark.parametrize(("orient", "member"), [("columns", "[columns]"), ("index", "[rows]")])
def test_labels_that_are_words_need_member(tmp_path, orient, member):
    text = FRAME.set_axis(["a", "b", "c"]).to_json(orient=orient)
    assert ("member", member) in suggested(read(tmp_path, text).error)
    assert read(tmp_path, text, member=member).rows == [("a", "Ann", 1), ("b", "Bo", 2), ("c", None, 3)]


@pytest.mark.parametrize(
    ("value", "rows"),
    [
        ({"report": {"tags": [{"a": 1}], "people": OBJECTS}}, ROWS),
        ({"a.b": {"c": [["name", "qty"], *LISTS]}}, ROWS),
        ({"zone": "UTC", "hourly": FRAME.to_dict("list") | {"name": ["Ann", "Bo", None]}}, ROWS),
        ({"ok": True, "name": ["Ann", "Bo", None], "qty": [1, 2, 3]}, ROWS),
        (
            {"about": {"a": 1}, "days": {"2031-03-01": {"n": 5}, "2031-03-02": {"n": 6}}},
            [("2031-03-01", 5), ("2031-03-02", 6)],
        ),
        ({"2030": 5, "2031": 6}, [(2030, 5), (2031, 6)]),
        ({"data": {"people": OBJECTS}, "id": 7}, ROWS),
        ({"people": OBJECTS, "data": {"pets": [{"a": 1}]}}, ROWS),
    ],
)
def test_what_cannot_be_told_is_refused_with_choices_that_work(tmp_path, value, rows):
    error = read(tmp_path, value).error
    assert read(tmp_path, value, **pasted(error)).rows == rows
    assert suggested(error)[-1] == ("member", ".")
    assert read(tmp_path, value, member=".").headers == list(value)


@pytest.mark.parametrize(
    "value",
    [
        {"name": "Ann", "tags": ["a", "b"], "scores": [1, 2], "home": {"city": "Hull"}},
        {"customer": {"name": "Ann"}, "parcel": {"kg": 2}},
        {"id": 7, "data": {"lines": [{"n": 1}]}, "points": [[1, 2], [3, 4]]},
        {"ok": True, "data": {"id": 7, "lines": [{"n": 1}]}},
        {"tags": ["a"], "sizes": [1, 2], "values": []},
        {"name": "Ann", "tags": ["a", "b", "c"], "speaks": ["en", "de", "fr"]},
        {"name": "park", "shape": {"type": "LineString", "coordinates": [[1, 2], [3, 4]]}},
    ],
)
def test_an_object_that_is_a_row_stays_one(tmp_path, value):
    found = read(tmp_path, value)
    assert (found.headers, len(found.rows), found.notes) == (list(value), 1, "")


def test_the_first_list_is_a_header_only_above_figures(tmp_path):
    found = read(tmp_path, '[["NAME","POP","state"],["Alpha","100","01"],["Beta",0.10],{"a":1}]')
    assert (found.headers, found.rows) == (["NAME", "POP", "state"], [("Alpha", "100", "01")])
    assert found.rejects
    found = read(tmp_path, '[["Ann", 0.10],\n["Bo"],\n["Cy", 2]]')
    assert (found.headers, found.rows) == (["column_1", "column_2"], [("Ann", Decimal("0.10")), ("Cy", 2)])
    assert found.rejects == {2: "the row has 1 values, and not 2"}
    years = [["town", 2030], ["Hull", 5]]
    assert read(tmp_path, years, **pasted(read(tmp_path, years).notes)).headers == ["town", "2030"]
    words = [["Ann", "Hull"], ["Bo", "York"]]
    choices = suggested(read(tmp_path, words).error)
    assert [len(read(tmp_path, words, **dict([each])).rows) for each in choices] == [1, 2]


def test_member_takes_a_path_also_in_an_archive(tmp_path):
    text = json.dumps({"id": 1, "hits": {"hits": OBJECTS}})
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("a.json", text)
    assert raw(tmp_path, buffer.getvalue(), "f.zip", member="hits.hits").rows == ROWS
    nested = {"hits": {"hits": OBJECTS}}
    assert read(tmp_path, nested, **pasted(read(tmp_path, nested, member="hit").error)).rows == ROWS


@pytest.mark.parametrize("orient", ["columns", "index", "split"])
def test_more_rows_than_a_table_may_have_columns(tmp_path, monkeypatch, orient):
    monkeypatch.setattr("headrace.sources.files.formats.spool._BYTES_AT_ONCE", 500)
    monkeypatch.setattr("headrace.sources.files.formats.json.rows._FIRST_BYTES", 500)
    frame = pd.DataFrame({"value": range(2000), "n": range(2000)})
    assert read(tmp_path, frame.to_json(orient=orient)).rows == [(n, n) for n in range(2000)]


def test_an_excluded_column_of_lists_reaches_nothing(tmp_path):
    named = inspect_files(
        Files(save(tmp_path, '[["n","card"],[1,"4111"],[2,"4222",3]]', "f.json"), exclude=["card"]), 9
    )
    assert [each["name"] for each in named.columns] == ["n"]
    assert "4111" not in repr(named)
    assert "4222" not in repr(named)
    with pytest.raises(PartsHeld, match="its column 1 has no name"):
        inspect_files(Files(save(tmp_path, '[[1,"4111"]]', "f.json"), exclude=["card"]), 9)
