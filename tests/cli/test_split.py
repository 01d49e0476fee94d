"""`headrace split`."""

import csv
import gzip
import os
import random
from itertools import zip_longest

import pytest
from click.testing import CliRunner

from headrace.cli import command
from headrace.sources.files.formats.multirecord import framing
from support.project import Folder, real_data, wait_until

KEYED = ["--parent", "01", "--key-field", "2"]
ISA = "ISA*00*          *00*          *ZZ*SENDER         *ZZ*RECEIVER       *310302*1200*^*00501*000000001*0*T*:"
CLEAN = {"01": [["A", "A", "é"]], "02": [["A", "1", ""], ["A", "2", "x"]]}


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture
def split(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(content, *options, status=0):
        (tmp_path / "in.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
        result = CliRunner().invoke(command, ["split", "in.txt", "--out", "out", *options], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def written(tmp_path):
    """Each file's rows, which are all as wide as its header."""

    def read():
        files = {path.stem: list(csv.reader(path.open(newline=""))) for path in (tmp_path / "out").glob("*.csv")}
        assert all(len(row) == len(rows[0]) for rows in files.values() for row in rows)
        return {name: rows[1:] for name, rows in files.items()}

    return read


def test_each_type_gets_a_header_the_key_and_its_quoted_fields(split, tmp_path):
    result = split('01*A,7*Ann\n02*5" nail*x\n02*"a"*b,c*more\n03\n', "--delimiter", "*", *KEYED)
    assert result.output == "out/01.csv: 1 record\nout/02.csv: 2 records\nout/03.csv: 1 record\n"
    assert (tmp_path / "out/02.csv").read_text() == (
        'parent_key,field_2,field_3,field_4\n"A,7","5"" nail",x,\n"A,7","""a""","b,c",more\n'
    )
    assert (tmp_path / "out/03.csv").read_text() == 'parent_key\n"A,7"\n'


@pytest.mark.parametrize("seed", range(6))
def test_any_file_splits_as_a_plain_loop_would_wherever_its_blocks_end(split, written, monkeypatch, seed):
    pick = random.Random(seed)
    monkeypatch.setattr(framing, "_BLOCK_BYTES", pick.choice([16, 200]))
    lines, expected, key = [], {}, None
    for number in range(300):
        fields = ["".join(pick.choices('abé ,"', k=pick.randrange(4))) for _ in range(pick.randrange(2 + number // 60))]
        type_ = pick.choice(["01", "02", "02", "LONG"])
        lines.append("*".join([type_, *fields]))
        key = [*fields, ""][0] if type_ == "01" else key
        if key and key.strip():
            expected.setdefault(type_, []).append([key, *fields])
    split("\n".join(lines), "--delimiter", "*", *KEYED)
    found = written()
    assert len(found.pop("_rejects")) == len(lines) - sum(map(len, expected.values()))
    assert found == {
        type_: [list(row) for row in zip(*zip_longest(*rows, fillvalue=""), strict=True)]
        for type_, rows in expected.items()
    }


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("\ufeff01*A*é\r\n02*1\r\n\r\n02*2*x\r\n\x1a", []),
        ("01*A*é\r02*1\r02*2*x", []),
        (" 01 *A*é\n02*1\n  \n02 *2*x\n", ["--delimiter", "*"]),
        ("01*A*é~02*1~02*2*x~\n", []),
        ("01*A*é~\r\n02*1~\r\n02*2*x~", []),
        ("01\tA\té\n02\t1\n02\t2\tx\n", ["--delimiter", "\\t"]),
        ('"01","A","é"\n02,1,\n,,\n"02",2,"x"\n', []),
        ("01*A*é\n02*1\n02*2*x\n".encode("utf-16"), []),
        ("01*A*é\x8502*1\x8502*2*x\x85".encode("cp037"), ["--encoding", "cp037"]),
        (gzip.compress("01*A*é\n02*1\n02*2*x\n".encode(), mtime=0), []),
    ],
)
def test_a_file_as_people_save_it_splits_as_the_clean_one(split, written, content, options):
    split(content, *KEYED, *options)
    assert written() == CLEAN


def test_quotes_keep_a_spreadsheets_delimiter_in_a_value(split, written):
    split('01;"A;7";"say ""hi"", then"\n02;5" nail;"Big" Joe\n', *KEYED)
    assert written() == {"01": [["A;7", "A;7", 'say "hi", then']], "02": [["A;7", '5" nail', '"Big" Joe']]}


def test_without_a_parent_there_is_no_key(split, written):
    split("H*a\nD*1*b\nD\nT\n")
    assert written() == {"H": [["a"]], "D": [["1", "b"], ["", ""]], "T": [[""]]}


def test_orphans_are_reported_and_kept(split, written):
    result = split("02*early\n\n01*A\n*no type\n01\n02*keyless\n", *KEYED)
    assert "out/_rejects.csv: 1 record set aside, from line 1 on: no parent record is above it." in result.stderr
    assert written()["_rejects"] == [
        ["1", "no parent record is above it", "02*early"],
        ["4", "the first field is not a record type", "*no type"],
        ["5", "the parent record has no key", "01"],
        ["6", "the parent record has no key", "02*keyless"],
    ]


def test_a_type_never_becomes_a_path(split, written, tmp_path):
    split("01*A\n../up*1\nA/R*2\n.*3\n_rejects*4\n-f*5\n", *KEYED)
    assert set(written()) == {"01", "%2E%2E%2Fup", "A%2FR", "%2E", "%5Frejects", "%2Df"}
    assert names(tmp_path) == ["in.txt", "out"]


@pytest.mark.parametrize("terminator", ["~", "~\r\n", "!", "\n", "wrapped"])
def test_x12_records_end_as_its_header_says(split, written, terminator):
    text = "".join(record + terminator.replace("wrapped", "~") for record in (ISA, "CLP*C1*4", "SVC*HC:T1*5.04"))
    if terminator == "wrapped":
        text = "\n".join(text[start : start + 40] for start in range(0, len(text), 40))
    split(text, "--parent", "CLP", "--key-field", "2")
    assert written()["SVC"] == [["C1", "HC:T1", "5.04"]]
    assert written()["_rejects"] == [["1", "no parent record is above it", ISA]]


@pytest.mark.parametrize("between", ["\n", "    \r\n", ""])
def test_bai2_continuations_join_their_record_and_text_keeps_its_commas(split, written, monkeypatch, between):
    monkeypatch.setattr(framing, "_BLOCK_BYTES", 16)
    records = [
        "01,BANK,FIRM,310302,0800,1,,,2/",
        "03,555,USD,010,500,,/",
        "88,040,700,,/",
        "16,115,450,Z,R1,,LOCK BOX, NO. 6/7/",
        "88,AND MORE, TOO/",
        "16,195,20,V,310303,,R2/",
        "88,C2,WIRE, IN/",
        "49,1670,7/",
    ]
    split(between.join(records), "--parent", "03", "--key-field", "2")
    found = written()
    assert set(found) == {"03", "16", "49", "_rejects"}
    assert found["03"] == [["555", "555", "USD", "010", "500", "", "", "040", "700", "", ""]]
    assert found["16"] == [
        ["555", "115", "450", "Z", "R1", "", "LOCK BOX, NO. 6/7 AND MORE, TOO", "", ""],
        ["555", "195", "20", "V", "310303", "", "R2", "C2", "WIRE, IN"],
    ]


@pytest.mark.parametrize(
    ("name", "parent", "counts"),
    [
        ("bai2_sample1.txt", "01", {"01": 1, "02": 1, "03": 2, "16": 17, "49": 2, "98": 1, "99": 1}),
        ("bai2_sample2.txt", "01", {"01": 1, "02": 4, "03": 5, "16": 4, "49": 5, "98": 4, "99": 1}),
        ("x12_835_mult_loops.txt", "ST", {"SVC": 3, "DTM": 7, "IEA": 1, "_rejects": 2}),
    ],
)
def test_real_bai2_and_x12_files(split, written, name, parent, counts):
    split(real_data(f"multi_record/{name}").read_bytes(), "--parent", parent, "--key-field", "2")
    found = written()
    assert {type_: len(found[type_]) for type_ in counts} == counts
    assert not any(row[-1].endswith(("/", "~")) for rows in found.values() for row in rows)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", [], "in.txt has no records."),
        ("1*A\n2*b\n", [], "no record of the parent type '01'. Did you mean '1'?"),
        ("01*A\n", ["--delimiter", "|"], "do not hold the delimiter '|'"),
        ("01*A\n" + "".join(f"{n}*x\n" for n in range(3000)), [], "over 1,000 different values"),
        ("01*A\n02" + "*" * 2000, [], "line 2 has more than the limit of 1,598 fields"),
        (b"01*A\n" * 300_000 + b"02*caf\xe9\n", [], "line 300001 is not UTF-8"),
        ('01,A\n02,"two\nlines"\n', [], "a quote in line 2 is not closed"),
        (ISA + "~01*A~02*12", [], "cut short: its last record does not end in '~'"),
        (gzip.compress(b"01*A\n" * 1_000_000)[:-8], [], "cut short"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_refused_and_leaves_nothing(split, tmp_path, content, options, message):
    assert message in split(content, *KEYED, *options, status=1).stderr
    assert names(tmp_path) == ["in.txt"]


def test_a_second_split_replaces_the_first_and_nothing_else(split, written, tmp_path):
    split("02*orphan\n01*A\n03*x\n", *KEYED)
    (tmp_path / "out/04.csv").write_text("mine\n")
    split("01*B\n02*y\n", *KEYED)
    assert "out/04.csv is there already" in split("01*C\n04*z\n", *KEYED, status=1).stderr
    assert written() == {"01": [["B", "B"]], "02": [["B", "y"]], "04": []}


def test_a_killed_split_shows_no_file_and_the_next_clears_up(split, written, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    process = Folder(tmp_path).start("split", "pipe", "--out", "out", *KEYED)
    with (tmp_path / "pipe").open("wb") as pipe:
        pipe.write(b"01*A\n02*some text\n" * 1_000_000)
        wait_until(lambda: list(tmp_path.rglob("02.csv")))
        assert "Another split is writing" in split("01*B\n", *KEYED, status=75).stderr
        process.kill()
        process.communicate()
    assert not (tmp_path / "out").exists()
    split("01*B\n", *KEYED)
    assert (written(), names(tmp_path)) == ({"01": [["B", "B"]]}, ["in.txt", "out", "pipe"])


def test_a_parent_needs_its_key_field(split):
    assert "go together" in split("01*A\n", "--parent", "01", status=2).stderr
