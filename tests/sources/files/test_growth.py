"""Files that are written to while a run reads them."""

import gzip
import zlib

import pytest

from headrace import Files, Table
from headrace.contracts.streams import Rows
from headrace.sources.files.formats import read_file
from headrace.sources.files.formats.content import Description
from headrace.sources.files.options import FileOptions
from headrace.sources.files.reader import FileReader

ROWS = [("1", "Zoë"), ("2", "two\nlines"), ("3", "añ")]
CSV = ["id,name\r\n1,Zoë\r\n", '2,"two\nlines"\r\n', "3,añ\r\n"]
JSON_LINES = ['{"id":"1","name":"Zoë"}\n', '{"id":"2","name":"two\\nlines"}\n', '{"id":"3","name":"añ"}\n']


def rows_of(path, size, **options):
    """Those in the file's first bytes. Anything but rows and notes fails the test."""
    rows = []
    for piece in read_file(path, path.name, FileOptions(**options), 1, size):
        if isinstance(piece, Rows):
            rows += zip(*(column.to_pylist() for column in piece.data.columns), strict=True)
        else:
            assert isinstance(piece, Description) or piece.text
    return rows


@pytest.fixture
def meanwhile(monkeypatch):
    """Has the next run call a function between listing the files and reading them."""
    waiting, read = [], FileReader.read

    def read_later(*arguments, **options):
        while waiting:
            waiting.pop()()
        return read(*arguments, **options)

    monkeypatch.setattr(FileReader, "read", read_later)
    return waiting.append


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
@pytest.mark.parametrize(("name", "records"), [("log.csv", CSV), ("log.jsonl", JSON_LINES)])
def test_wherever_a_growing_file_is_cut_it_gives_its_whole_records(tmp_path, name, records, encoding):
    path = tmp_path / name
    path.write_bytes("".join(records).encode(encoding))
    ends = [len("".join(records[:count]).encode(encoding)) for count in (1, 2, 3)]
    for size in range(ends[0], ends[-1] + 1):
        assert rows_of(path, size, encoding=encoding) == ROWS[: sum(end <= size for end in ends)], size


def test_a_growing_gzip_stream_gives_the_lines_that_can_be_unpacked(tmp_path):
    packer = zlib.compressobj(wbits=31)
    start = gzip.compress(CSV[0].encode()) + packer.compress(CSV[1].encode() + b"3,a") + packer.flush(zlib.Z_SYNC_FLUSH)
    path = tmp_path / "log.csv.gz"
    path.write_bytes(start + packer.compress("ñ\n".encode()) + packer.flush())
    assert (rows_of(path, len(start)), rows_of(path, None)) == (ROWS[:2], ROWS)


def test_a_stray_quote_in_a_growing_file_hides_no_later_rows(project, warehouse, meanwhile):
    text = 'id,name\n1,a\n2,"b\n' + "3,c\n" * 150
    project.write("log.csv", text)
    meanwhile(lambda: project.write("log.csv", text + "4,d\n"))
    outcome = project.load(Files("log.csv"))
    assert (outcome.added, outcome.rejected) == (151, 1)


@pytest.mark.parametrize("source", [Files("log.csv"), Files("*.csv"), Files("*.csv", identity="content")])
def test_each_run_adds_a_logs_new_whole_lines(project, warehouse, meanwhile, source):
    text = "".join(CSV).encode()
    cuts = [text.index(b"lines"), len(text) - 3, len(text)]
    project.write("log.csv", text[: cuts[0]])
    for count, cut in enumerate(cuts[1:], 1):
        meanwhile(lambda cut=cut: project.write("log.csv", text[:cut]))
        outcome = project.load(source)
        assert (outcome.added, outcome.removed, outcome.rejected, warehouse.texts("t")) == (1, 0, 0, ROWS[:count])
        assert "log.csv: it is still being written. The next run reads the rest." in outcome.notes
    assert (project.load(source).added, warehouse.texts("t")) == (1, ROWS)


@pytest.mark.parametrize(("name", "records"), [("log.csv", CSV), ("log.jsonl", JSON_LINES)])
def test_a_log_that_pauses_inside_a_row_gives_its_whole_rows(project, warehouse, name, records):
    project.write(name, records[0])
    project.load(Files(name))
    project.write(name, records[0] + records[1] + records[2][:1])
    for force in (False, True):
        project.load(Files(name), force=force)
        assert (warehouse.texts("t"), len(warehouse.rejects())) == (ROWS[:2], 1)
    project.write(name, "".join(records))
    project.load(Files(name))
    assert (warehouse.texts("t"), warehouse.rejects()) == (ROWS, [])


@pytest.mark.parametrize("rewritten", ["id\n1\n", "id\n1\n3\n", "id\n1\n3\n4\n"])
def test_a_file_that_is_rewritten_during_the_read_is_refused(project, meanwhile, rewritten):
    project.write("f.csv", "id\n1\n2\n")
    meanwhile(lambda: project.write("f.csv", rewritten))
    outcome = project.run(Files("f.csv"))
    assert (outcome.error, outcome.changed) == ("f.csv: it changed while it was being read.", False)


@pytest.mark.parametrize(("identity", "mode"), [(None, "mirror"), ("name", "append")])
def test_half_of_a_new_export_replaces_no_rows(project, warehouse, meanwhile, identity, mode):
    source, into = Files("f.csv", identity=identity), Table("t", mode=mode)
    project.write("f.csv", "id\n1\n2\n3\n")
    project.load(source, into)
    project.write("f.csv", "id\n1\n2\n")
    meanwhile(lambda: project.write("f.csv", "id\n1\n2\n4\n"))
    assert "no longer begins as it did" in project.run(source, into).error
    assert warehouse.texts("t") == [("1",), ("2",), ("3",)]
    meanwhile(lambda: project.write("f.csv", "id\n1\n2\n4\n5\n"))
    project.load(source, into, allow_shrink=True)
    assert warehouse.texts("t") == [("1",), ("2",), ("4",)]
