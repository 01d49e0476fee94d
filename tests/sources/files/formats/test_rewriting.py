"""What holds for every layout that is rewritten as delimited text."""

import pytest

from headrace import Files
from headrace.cli.inspection import inspect_files
from headrace.contracts.streams import Rows, Unreadable
from headrace.sources.files.formats import content, read_file
from headrace.sources.files.formats.delimited import rewriting
from headrace.sources.files.options import FileOptions
from support.reading import raw, save

LAYOUTS = {
    "long delimiter": ["id~|~card~|~n\n1~|~4111~|~5\n", "2~|~4222~|~6\n", "3~|~4333~|~7\n"],
    "aligned": ["id  card   n\n1   4111   5\n", "2   4222   6\n", "3   4333   7\n"],
    "bars": [" id | card | n\n----+------+---\n  1 | 4111 | 5\n", "  2 | 4222 | 6\n", "  3 | 4333 | 7\n"],
    "dump": ["id\tcard\tn\n1\t4111\t\\N\n", "2\t4222\ta\\\nb\n", "3\t4333\t7\n"],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_growing_file_gives_its_whole_records(tmp_path, layout):
    records = LAYOUTS[layout]
    path = save(tmp_path, "".join(records))
    ends = [len("".join(records[:count])) for count in (1, 2, 3)]
    for size in range(ends[0], ends[-1] + 1):
        pieces = list(read_file(path, "f", FileOptions(), 1, size))
        cards = [card for piece in pieces if isinstance(piece, Rows) for card in piece.data["card"].to_pylist()]
        assert cards == ["4111", "4222", "4333"][: sum(end <= size for end in ends)], size
        assert not any(isinstance(piece, Unreadable) for piece in pieces)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_excluded_column_reaches_no_row_and_no_reject(tmp_path, layout):
    first, second, third = LAYOUTS[layout]
    text = first + second * 30 + "a line with 4999 in it\n" + third
    found = inspect_files(Files(save(tmp_path, text), exclude=["card"]), 100)
    assert ([column["name"] for column in found.columns], found.rows, found.rejected) == (["id", "n"], 32, 1)
    assert not any(card in repr(found) for card in ("4111", "4222", "4999"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_line_may_be_neither_endless_nor_in_another_encoding(tmp_path, monkeypatch, layout):
    monkeypatch.setattr(content, "BATCH_BYTES", 4200)
    monkeypatch.setattr(rewriting, "MAX_RECORD_BYTES", 10_000)
    first, _, third = LAYOUTS[layout]
    start = first + third * 1000
    line = start.count("\n") + 1
    assert f"the record at line {line} is longer" in raw(tmp_path, start + "x" * 30_000).error
    assert f"line {line} is not UTF-8" in raw(tmp_path, (start + "é" + third).encode("cp1252")).error
