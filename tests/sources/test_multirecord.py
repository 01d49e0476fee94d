"""Files of mixed record types, into tables."""

import gzip

import pytest

from headrace import Files
from headrace.errors import UsageError
from support.examples import copy_program, run_script
from support.project import real_data


def mixed(record, path="in.txt", **options):
    return Files(path, record=record, **{"parent": "01", "key_field": 2} | options)


def test_a_type_loads_with_its_parents_key_and_its_own_width(project, warehouse):
    project.write("in.txt", '01*007*Ann\n02*1.50*a,"b"\n03*x*y*z*w*v\n01*12*Bo\n02*2.25**late\n02\n')
    project.load(mixed("02", delimiter="*"))
    assert warehouse.types("t") == {"parent_key": "text", "field_2": "numeric", "field_3": "text", "field_4": "text"}
    assert warehouse.texts("t") == [
        ("007", "1.50", 'a,"b"', None),
        ("12", "2.25", None, "late"),
        ("12", None, None, None),
    ]


def test_orphans_are_rejects_with_their_lines_and_without_excluded_fields(project, warehouse):
    project.write("in.txt", "02*a*secret\n\n01*K\n02*b*secret\n01* *nobody\n02*c*secret\n03*other\n")
    outcome = project.load(mixed("02", exclude="field_3"))
    assert (outcome.read, outcome.rejected) == (3, 2)
    assert warehouse.texts("t") == [("K", "b")]
    assert warehouse.rejects() == [
        ("in.txt", 1, "no parent record is above it", {"parent_key": None, "field_2": "a"}),
        ("in.txt", 6, "the parent record has no key", {"parent_key": " ", "field_2": "c"}),
    ]


def test_a_record_with_no_type_is_rejected_by_the_parents_pipeline(project, warehouse):
    project.write("in.txt", "01*K\n*lost*its type\n02*a\n")
    assert project.load(mixed("02")).rejected == 0
    project.load(mixed("01"))
    assert warehouse.rejects() == [("in.txt", 2, "the first field is not a record type", "*lost*its type")]


def test_the_key_crosses_blocks_and_a_late_field_is_kept(project, warehouse):
    project.write("in.gz", gzip.compress(b"01*A\n02*1\n" + b"03*padding of another type\n" * 200_000 + b"02*2*late\n"))
    project.load(mixed("02", "in.gz"))
    assert warehouse.texts("t") == [("A", "1", None), ("A", "2", "late")]


def test_a_parent_does_not_reach_into_the_next_file(project, warehouse):
    project.write("in/a.txt", "01*A\n02*1\n")
    project.write("in/b.txt", "02*2\n01*B\n02*3\n")
    project.load(mixed("02", "in/*.txt"))
    assert warehouse.texts("t") == [("A", "1"), ("B", "3")]


def test_without_a_parent_there_is_no_key(project, warehouse):
    project.write("in.txt", "H|2031\nD|1|a\nD|2|b\n")
    project.load(Files("in.txt", record="D"))
    assert warehouse.texts("t") == [("1", "a"), ("2", "b")]


def test_an_absent_type_is_noted_and_an_absent_parent_is_an_error(project):
    project.write("in.txt", "01*A\n02*1\n")
    assert project.load(mixed("2")).notes == ["in.txt: no record has the type '2'. Its types are: 01, 02."]
    outcome = project.run(mixed("02", parent="1"))
    assert outcome.error == "in.txt: it has no record of the parent type '1'."
    assert "Did you mean '01'?" in outcome.way_on


@pytest.mark.parametrize("options", [{"record": 2}, {"record": "02", "parent": 1}, {"record": "02", "key_field": 1}])
def test_a_type_is_text_and_the_key_is_not_the_type(options):
    with pytest.raises(UsageError, match="cannot be"):
        mixed(**options)


def test_real_x12_claim_lines(project, warehouse):
    project.load(mixed("SVC", real_data("multi_record/x12_835_mult_loops.txt"), parent="CLP"))
    assert warehouse.rows("SELECT parent_key, sum(field_3)::text FROM t GROUP BY 1") == [("2005555A", "915.39")]


def test_the_manuals_program_runs(project, warehouse):
    copy_program("mixed-records.md", "Payments", project).write("accounts.txt", "01*A7*MILL\n02*120.50*EUR\n")
    run_script(project)
    assert warehouse.texts("payments", ["parent_key", "amount"]) == [("A7", "120.50")]
