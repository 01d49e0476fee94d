"""Files with the faults that real ones have, from the file to the table."""

import gzip

import pytest

from headrace import Files
from headrace.arrow.batches import BATCH_BYTES

FILE = Files("f.csv")


def loaded(project, warehouse, content, **options):
    project.write("f.csv", content)
    project.load(Files("f.csv", **options))
    return warehouse.texts("t")


def test_f1_zeros_are_kept(project, warehouse):
    assert loaded(project, warehouse, 'sku\n"00731"\n00044\n') == [("00044",), ("00731",)]


def test_f2_na_none_and_null_are_strings(project, warehouse):
    assert loaded(project, warehouse, "id,code\n1,NA\n2,None\n3,null") == [("1", "NA"), ("2", "None"), ("3", "null")]


def test_f5_a_ragged_row_is_rejected_with_its_line(project, warehouse):
    assert loaded(project, warehouse, "id,item,qty\n1,nut,small,5\n2,bolt,7") == [("2", "bolt", "7")]
    assert warehouse.rejects() == [("f.csv", 2, "the row has 4 values, and the header 3", ["1", "nut", "small", "5"])]


def test_f6_an_unclosed_quote_swallows_nothing(project, warehouse):
    assert loaded(project, warehouse, 'id,n\n1,a\n2,"b\n3,c\n4,d') == [("1", "a"), ("3", "c"), ("4", "d")]
    assert warehouse.rejects() == [("f.csv", 3, "a quote is not closed, or is misplaced", '2,"b')]


def test_f7_a_quoted_crlf_across_two_blocks_is_unchanged(project, warehouse):
    start = "id,text\r\n" + f"1,{'x' * 1020}\r\n" * 4000 + '2,"'
    value = "y" * (BATCH_BYTES - 1 - len(start)) + "\r\nz"
    assert loaded(project, warehouse, f'{start}{value}"\r\n3,end\r\n')[-2:] == [("2", value), ("3", "end")]


def test_f8_headers_that_collide_keep_their_own_columns(project, warehouse):
    long = "x" * 69
    project.write("in/a.csv", f"Unit Cost,unit-cost,unit_cost_2,{long}a,{long}b,商品名\np,q,r,s,t,u\n")
    project.load(Files("in/*.csv"))
    project.write("in/b.csv", f"unit-cost,Unit Cost,unit_cost_2,{long}b,{long}a,商品名\nq,p,r,t,s,u\n")
    project.load(Files("in/*.csv"))
    assert warehouse.texts("t") == [tuple("pqrstu")] * 2
    assert warehouse.column("SELECT DISTINCT unit_cost_2 || 商品名 FROM t") == ["ru"]


def test_f9_a_nul_byte_rejects_its_row(project, warehouse):
    assert loaded(project, warehouse, "id,n\n1,a\n2,b\0\n3,c\n") == [("1", "a"), ("3", "c")]
    assert warehouse.rejects() == [("f.csv", 3, "n holds a NUL byte", {"id": "2", "n": "b␀"})]


def test_f10_a_cut_gzip_loads_nothing_and_joined_members_load_whole(project, warehouse):
    whole = gzip.compress(b"id\n" + b"".join(b"%d\n" % number for number in range(5000)))
    project.write("in/half.gz", whole[: len(whole) // 2])
    project.write("in/tail.gz", whole[:-8])
    project.write("in/joined.gz", gzip.compress(b"id\n1\n") + gzip.compress(b"2\n"))
    outcome = project.run(Files("in/*.gz"))
    assert "in/half.gz: it is cut short" in outcome.error
    assert "in/tail.gz: it is cut short" in outcome.error
    assert warehouse.texts("t") == [("1",), ("2",)]
    assert warehouse.column("SELECT name FROM headrace.parts") == ["in/joined.gz"]


def test_f11_a_file_as_a_spreadsheet_saves_it_is_the_clean_file(project, warehouse):
    clean = loaded(project, warehouse, "item,price\nnut,12.50\nbolt,3.25\n")
    saved = "Price list;\r\n;\r\n ITEM ;Price \r\nnut;12,50\r\n;\r\nbolt;3,25\r\n\r\n"
    project.write("f.csv", saved.encode("utf-16"))
    outcome = project.load(FILE)
    assert (outcome.read, outcome.added, outcome.removed) == (2, 0, 0)
    assert warehouse.texts("t") == clean == [("bolt", "3.25"), ("nut", "12.50")]


def test_f12_an_encoding_is_never_guessed(project, warehouse):
    content = "id,note\n1,plain\n\n2,£5 café\n".encode("cp1252")
    project.write("f.csv", content)
    outcome = project.run(FILE)
    assert outcome.error == "f.csv: line 4 is not UTF-8."
    assert "encoding=" in outcome.way_on
    assert loaded(project, warehouse, content, encoding="cp1252")[1] == ("2", "£5 café")


@pytest.mark.parametrize(
    ("content", "why"),
    [
        ("<!DOCTYPE html><title>Bad Gateway</title>", "a web page ('Bad Gateway')"),
        ("id,n\n1,a\n2", "cut short, in line 3"),
    ],
)
def test_a_broken_file_leaves_the_table_as_it_was(project, warehouse, content, why):
    before = loaded(project, warehouse, "id,n\n7,x\n")
    project.write("f.csv", content)
    assert why in project.run(FILE).error
    assert warehouse.texts("t") == before
