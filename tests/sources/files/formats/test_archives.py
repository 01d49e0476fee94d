import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from support.reading import raw, typed


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(content):
    buffer, entry = io.BytesIO(), tarfile.TarInfo("./data")
    entry.size = len(content)
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def written(save):
    buffer = io.BytesIO()
    save(buffer)
    return buffer.getvalue()


def workbook():
    book = openpyxl.Workbook()
    for row in (["id", "name"], [1, "Ann"], [2, "Bob"]):
        book.active.append(row)
    return written(book.save)


PACKINGS = {
    "none": bytes,
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    "zip": lambda content: zipped({"data": content, "__MACOSX/._data": b"\0"}),
    "tar.gz": lambda content: gzip.compress(tarred(content)),
}
FORMATS = {
    "csv": b"id,name\n1,Ann\n2,Bob\n",
    "json": b'[{"id": 1, "name": "Ann"}, {"id": 2, "name": "Bob"}]',
    "jsonl": b'{"id": 1, "name": "Ann"}\n{"id": 2, "name": "Bob"}\n',
    "xlsx": workbook(),
    "parquet": written(lambda file: parquet.write_table(pa.table({"id": [1, 2], "name": ["Ann", "Bob"]}), file)),
}


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("kind", FORMATS)
def test_each_format_in_each_packing_is_told_by_its_content(tmp_path, kind, packing):
    columns, _ = typed(tmp_path, PACKINGS[packing](FORMATS[kind]), "DOWNLOAD.XLS")
    assert columns == {"id": ("bigint", ["1", "2"]), "name": ("text", ["Ann", "Bob"])}


@pytest.mark.parametrize("packing", [packing for packing in PACKINGS if packing != "none"])
def test_a_cut_archive_is_refused(tmp_path, packing):
    whole = PACKINGS[packing](b"id\n" + b"".join(b"%d\n" % number for number in range(9000)))
    for size in (20, len(whole) // 2, len(whole) - 1):
        assert "it is cut short" in raw(tmp_path, whole[:size]).error


@pytest.mark.parametrize("kind", ["json", "xlsx", "parquet"])
def test_a_file_that_is_cut_anywhere_is_refused(tmp_path, kind):
    whole = FORMATS[kind]
    for size in range(4, len(whole), max(1, len(whole) // 60)):
        assert "it is cut short" in raw(tmp_path, whole[:size], f"f.{kind}").error


def test_a_tar_without_its_end_is_refused(tmp_path):
    assert "it is cut short" in raw(tmp_path, tarred(FORMATS["csv"])[:1024]).error


def test_a_read_me_beside_the_data_is_left_with_a_note(tmp_path):
    found = raw(tmp_path, zipped({"README.txt": "Hello.", "d/a.csv": "id\n1\n"}), "f.zip")
    assert (found.rows, found.notes) == ([("1",)], "f.zip: d/a.csv was read, and not README.txt.")


def test_several_files_in_an_archive_are_read_only_when_asked_for(tmp_path):
    archive = zipped({"d/b.csv": "id,n\n2,b\n3\n", "d/a.csv": "id,n\n1,a\n"})
    error = raw(tmp_path, archive, "f.zip").error
    assert "it holds 2 files: d/a.csv, d/b.csv" in error
    assert 'member="*.csv"' in error
    assert raw(tmp_path, archive, member="A.csv").rows == [("1", "a")]
    both = raw(tmp_path, archive, member="*.csv")
    assert both.rows == [("1", "a"), ("2", "b")]
    assert both.rejects == {3: "the row has 1 value, and the header 2 (in d/b.csv)"}
    assert "Choose from: d/a.csv, d/b.csv" in raw(tmp_path, archive, member="c.csv").error


def test_a_document_is_no_table(tmp_path):
    assert "Office document" in raw(tmp_path, zipped({"[Content_Types].xml": "", "word/document.xml": ""})).error
