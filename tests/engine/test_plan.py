"""The plan, as tables of cases. A part is written `name=fingerprint`, and the ledger's have the ids 1, 2 and 3."""

import pytest

from headrace.contracts.ledger import Ledger, LoadState, Owner
from headrace.contracts.modes import APPEND, MERGE, MIRROR, MODES
from headrace.contracts.parts import WHOLE, Part
from headrace.contracts.streams import Listing, StreamInfo
from headrace.engine.plan import Loaded, Selection, make_plan
from headrace.errors import HeadraceError

FILES, TABLE = StreamInfo(parts_follow_their_names=True), StreamInfo(parts_are_slices=True)
KNOWN = {name: Part(name, "1", id=number, code="code") for number, name in enumerate("abc", 1)}


def plan(listed, mode, info=FILES, *, code="code", condition="intact", last_load=None, select=None, **listing):
    parts = [Part(*each.split("=")) for each in listed.split()]
    ledger = Ledger("t", 1, Owner("t"), last_part=3, last_load=last_load or LoadState(), stream_state="before")
    loaded = Loaded(ledger, KNOWN, condition)
    return make_plan(Listing(parts, **listing), info, loaded, mode, code, select or Selection())


def names(parts):
    return "".join(sorted(part.name for part in parts))


@pytest.mark.parametrize(
    ("listed", "mode", "info", "read", "dropped", "replaced"),
    [
        ("a=1 b=1 c=1", MIRROR, FILES, "", "", []),
        ("a=1 b=2 c=1", MIRROR, FILES, "b", "", [2]),
        ("a=1 b=2 c=1", APPEND, FILES, "b", "", [2]),
        ("a=1 b=2 c=1", MERGE, FILES, "bc", "", ()),
        ("a=1 b=2 c=1", MERGE, TABLE, "b", "", ()),
        ("a=1 b=1 c=1 d=1", MIRROR, FILES, "d", "", []),
        ("0=1 a=1 b=1 c=1", MERGE, FILES, "0", "", ()),
        ("a=1 c=1", MIRROR, FILES, "", "b", [2]),
        ("a=1 c=1", APPEND, FILES, "", "", []),
        ("a=1 c=1", MERGE, FILES, "", "", ()),
        ("a=1 c=1", MERGE, TABLE, "", "b", ()),
        ("a=2 b=2", MIRROR, FILES, "ab", "c", None),
        ("a=2 b=2", APPEND, FILES, "ab", "", [1, 2]),
        ("", MIRROR, FILES, "", "abc", None),
    ],
)
def test_what_each_mode_reads_drops_and_replaces(listed, mode, info, read, dropped, replaced):
    made = plan(listed, mode, info)
    assert (names(made.read), names(made.dropped), made.replaced) == (read, dropped, replaced)
    assert made.has_rows_to_change == bool(read or dropped)


@pytest.mark.parametrize("mode", MODES.values(), ids=MODES)
@pytest.mark.parametrize(
    ("options", "ids", "repeated"),
    [
        ({"code": "new"}, [1, 2, 3], {1, 2, 3}),
        ({"condition": "edited"}, [1, 2, 3], {1, 2, 3}),
        ({"select": Selection(every_part=True)}, [1, 2, 3], {1, 2, 3}),
        ({"select": Selection(every_part=True, held=frozenset({"b"}))}, [1, 3], {1, 3}),
        ({"select": Selection(all_or_none=True)}, [], set()),
        ({"condition": "missing"}, [4, 5, 6], set()),
        ({"last_load": LoadState(sample=True)}, [4, 5, 6], set()),
    ],
)
def test_what_makes_unchanged_parts_be_read(mode, options, ids, repeated):
    made = plan("a=1 b=1 c=1", mode, **options)
    assert ([part.id for part in made.read], made.repeated) == (ids, repeated)


def test_all_or_none_reads_all_for_a_part_that_has_left():
    assert names(plan("a=1 b=1", MIRROR, select=Selection(all_or_none=True)).read) == "ab"


def test_a_rename_or_a_new_hint_changes_only_the_ledger():
    made = plan("a=1=hint z=1", APPEND, renamed={"z": "b"}, absent={"c": "gone"})
    assert sorted((part.id, part.name, part.hint) for part in made.touched) == [
        (1, "a", "hint"),
        (2, "z", ""),
        (3, "c", "gone"),
    ]
    assert (made.has_rows_to_change, made.changes_ledger) == (False, True)


@pytest.mark.parametrize(
    ("mode", "may_lose_rows", "protected"),
    [(APPEND, False, {1: "a"}), (APPEND, True, {}), (MIRROR, False, {}), (MERGE, False, {})],
)
def test_only_append_protects_an_overwritten_part(mode, may_lose_rows, protected):
    assert plan("a=2", mode, protected={"a"}, select=Selection(may_lose_rows=may_lose_rows)).protected == protected


def test_the_rows_of_a_plain_transform_give_way_too():
    assert plan("a=2", APPEND, last_load=LoadState(whole=True)).replaced == [1, WHOLE]


@pytest.mark.parametrize(
    ("options", "state"),
    [
        ({}, "after"),
        ({"select": Selection(held=frozenset({"d"}))}, "before"),
        ({"held": {"e": HeadraceError("Unreadable.")}}, "before"),
        ({"faults": [HeadraceError("Down.")], "condition": "missing"}, None),
    ],
)
def test_the_state_never_passes_a_part_that_has_not_loaded(options, state):
    assert plan("d=1", APPEND, state="after", **options).stream_state == state
