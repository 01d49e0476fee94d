"""Past a limit comes a clear refusal, within a cap on memory."""

import bz2
import gzip
import resource
import zipfile

import openpyxl
import pytest

from support.project import Folder

CAP_BYTES = 1 << 30
MB = 1 << 20


def stray_cell(place):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active[place] = "x"
    return book.save


def blank_zip(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_BZIP2) as archive, archive.open("f.csv", "w") as file:
        file.writelines([bytes(MB)] * 260)


def packed_often(path):
    content = b"id\n1\n"
    for _ in range(6):
        content = gzip.compress(content)
    path.write_bytes(content)


def joined(*pieces):
    return lambda path: path.write_bytes(b"".join(gzip.compress(piece, 1) * count for piece, count in pieces))


PAST = {
    "record": (joined((b'id,n\n1,"', 1), (b"x" * MB, 200)), "the record at line 2 is longer than the limit of 32 MB"),
    "json record": (joined((b'[\n{"a": "', 1), (b"x" * MB, 200)), "the record at line 2 is longer than the limit"),
    "columns": (joined((b"name,", 2000), (b"last\n", 1)), "it has 2,001 columns, and the limit is 1,598"),
    "endless header": (joined((b"a," * MB, 20)), "the limit is 1,598"),
    "json keys": (joined(*((b'{"k%d": 1}\n' % number, 1) for number in range(1700))), "the limit is 1,598"),
    "nesting": (joined((b'{"a":' + b"[" * 300 + b"]" * 300 + b"}", 1)), "nested more than 200 deep"),
    "deep nesting": (joined((b'[{"a":', 1), (b"[" * MB, 5)), "nested more than 200 deep"),
    "expansion": (
        lambda path: path.write_bytes(bz2.compress(b"id\n") + bz2.compress((b"x" * 4095 + b"\n") * 256) * 2000),
        "unpacks to over 500 times its size",
    ),
    "zip expansion": (blank_zip, "unpacks to over 500 times its size"),
    "packings": (packed_often, "packed more than 4 times over"),
    "cells": (stray_cell("XFD1048576"), "reaches to column XFD and row 1,048,576, but is nearly empty"),
    "fewer cells": (stray_cell("CA1000000"), "reaches to column CA and row 1,000,000, but is nearly empty"),
}


def inspect_capped(tmp_path, write):
    write(tmp_path / "f")
    cap = (CAP_BYTES, CAP_BYTES)
    return Folder(tmp_path).cli(
        "inspect",
        "f",
        env={"ARROW_DEFAULT_MEMORY_POOL": "system", "OPENBLAS_NUM_THREADS": "1"},  # the others reserve much, unused
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, cap),
    )


@pytest.mark.parametrize("limit", PAST)
def test_input_past_a_limit_is_refused(tmp_path, limit):
    write, message = PAST[limit]
    result = inspect_capped(tmp_path, write)
    assert result.returncode == 1
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_empty_lines_under_a_wide_header_cost_nothing(tmp_path):
    header = ",".join(f"c{number}" for number in range(500)).encode()
    result = inspect_capped(tmp_path, joined((header, 1), (b"\n" * MB, 5), (b"x," * 499 + b"x\n", 1)))
    assert "rows       1\n" in result.stdout
