import pytest

from headrace.errors import UsageError
from headrace.sources.files.formats import content
from headrace.sources.files.options import FileOptions
from support.reading import raw, typed

ROWS = [("1", "Ann, jr.", "5"), ("2", None, "6"), ("3", "Þór", None)]
MARKS = [
    "~|~",
    "||",
    "::",
    "¦",
    "þ",
    "|~|",
    "^|",
    "#|#",
    "<|>",
    "@@",
    ";;",
    "§",
    "│",
    "~~",
    "|||",
    "_|_",
    "<SEP>",
    "\t|\t",
]


def joined(mark, rows):
    return "".join(mark.join(value or "" for value in row) + "\n" for row in rows)


@pytest.mark.parametrize("mark", MARKS)
def test_the_header_shows_the_delimiter(tmp_path, mark):
    text = joined(mark, [("id", "name", "qty"), *ROWS])
    for found in (raw(tmp_path, text), raw(tmp_path, text, delimiter=mark), raw(tmp_path, "Stock\n\n" + text)):
        assert (found.headers, found.rows, found.rejects) == (["id", "name", "qty"], ROWS, {})


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (
            "1::Toy Story (1995)::Fun|Kids\n2::Heat: 2::Crime\n",
            [("1", "Toy Story (1995)", "Fun|Kids"), ("2", "Heat: 2", "Crime")],
        ),
        ("1~|~Ann\n2~|~Bo\n", [("1", "Ann"), ("2", "Bo")]),
        ("id||say\n1||a|b\n2||c\n", [("1", "a|b"), ("2", "c")]),
        ('"id"||"say"\r\n1||"a||b\nc"\r\n2||"d ""e"""', [("1", "a||b\nc"), ("2", 'd "e"')]),
        ('id~|~say\n1~|~"Go" now\n2~|~b\n', [("1", '"Go" now'), ("2", "b")]),
        ("id || say\n1 || a\n2 || b\n", [("1", "a"), ("2", "b")]),
        ("id||n\n1|a|2\n3|b|4\n", [("1", "a", "2"), ("3", "b", "4")]),
        ("1|a||2\n3|b||4\n", [("1", "a", None, "2"), ("3", "b", None, "4")]),
        ("id,price €\n1,5 €\n2,6 €\n", [("1", "5 €"), ("2", "6 €")]),
        ("1,a::b::c,x\n2,d::e::f,y\n", [("1", "a::b::c", "x"), ("2", "d::e::f", "y")]),
        ("type\nstd::map\nstd::set\n", [("std::map",), ("std::set",)]),
        ("size\n1×2×3\n4×5×6\n", [("1×2×3",), ("4×5×6",)]),
    ],
)
def test_marks_inside_values_stay(tmp_path, text, rows):
    found = raw(tmp_path, text)
    assert (found.rows, found.rejects, found.error) == (rows, {}, "")


def test_a_delimiter_may_straddle_two_chunks(tmp_path, monkeypatch):
    rows = [(str(number), "é" * (number % 5 + 1)) for number in range(2000)]
    for size in range(4200, 4212):
        monkeypatch.setattr(content, "BATCH_BYTES", size)
        found = raw(tmp_path, joined("~¦~", [("id", "name"), *rows]) + "7\n8~¦~x\n")
        assert (found.rows[:-1], found.lines[-1], list(found.rejects)) == (rows, 2003, [2002])


def test_inspect_shows_the_delimiter(tmp_path):
    assert typed(tmp_path, "id~|~n\n1~|~2\n")[1].layout["delimiter"] == "~|~"


def test_mixed_records_take_one_character():
    with pytest.raises(UsageError, match="With `record`"):
        FileOptions(record="02", delimiter="||")
