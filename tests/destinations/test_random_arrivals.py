"""Files and calls that are cut into batches and runs at random, beside a model that takes one row at a time."""

import json
from collections import Counter
from itertools import count

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from headrace import Files, Integer, Records, Table, Text, rowwise
from support.project import Folder

NAMES = ("id", "ver", "n", "note")
COLUMNS = {"id": Integer(), "ver": Integer(), "n": Integer(), "note": Text()}
FIRST = {"id": 0, "ver": 1, "n": 0, "note": "first"}
ROW = st.fixed_dictionaries(
    {"id": st.sampled_from([1, 2, 3, 1, 2, "x"])},
    optional={"ver": st.integers(9, 11), "n": st.sampled_from([1, 2, "bad"]), "note": st.sampled_from("abc")},
)
SORTED = rowwise(lambda rows: rows.sort_values("note"))


class Model:
    def __init__(self, into):
        self.into, self.table, self.rejects = into, {}, []

    def take(self, rows, columns):
        for row in rows:
            if row["id"] == "x" or row.get("n") == "bad":
                self.rejects.append(row)
            elif self.into.mode == "append":
                self.table[len(self.table)] = row
            else:
                self.rejects = [each for each in self.rejects if not self.supersedes(row, each)]
                stored = self.table.setdefault(row["id"], row)
                if self.supersedes(row, stored):
                    self.table[row["id"]] = stored | {name: row.get(name) for name in columns}

    def supersedes(self, row, earlier):
        is_older = self.into.order_by and (row.get("ver") or 0) < (earlier.get("ver") or 0)
        return row["id"] == earlier["id"] and not is_older


def texts(rows):
    return Counter(tuple(None if row.get(name) is None else str(row[name]) for name in NAMES) for row in rows)


def as_csv(rows, columns):
    lines = [columns, *([str(row.get(name, "")) for name in columns] for row in rows)]
    return "".join(",".join(line) + "\n" for line in lines)


@pytest.mark.parametrize("kind", ["files", "calls"])
@pytest.mark.parametrize(
    "options",
    [{"mode": "append"}, {"mode": "merge", "key": "id"}, {"mode": "merge", "key": "id", "order_by": "ver"}],
    ids=["append", "merge", "ordered merge"],
)
def test_the_table_and_the_rejects_equal_the_models(tmp_path, warehouse, monkeypatch, kind, options):
    numbers = count()

    class Arrivals(RuleBasedStateMachine):
        @initialize(transform=st.sampled_from([None, SORTED]))
        def begin(self, transform):
            self.name = f"t{next(numbers)}"
            self.project, self.transform = Folder(tmp_path / self.name), transform
            self.model, self.waiting = Model(Table(self.name, **options)), []
            self.arrive([FIRST], "csv")

        @rule(
            parts=st.lists(
                st.tuples(st.lists(ROW, min_size=1, max_size=5), st.sampled_from(["csv", "jsonl"])),
                min_size=1,
                max_size=4,
            ),
            size=st.sampled_from([1, 2, 3, 10_000]),
        )
        def run(self, parts, size):
            for rows, suffix in parts:
                self.arrive(rows, suffix)
            monkeypatch.setattr("headrace.sources.python_rows._DICTS_AT_ONCE", size)
            monkeypatch.setattr("headrace.sources.files.formats.json.rows._FIRST_BYTES", size * 10)
            monkeypatch.setattr("headrace.arrow.batches.BATCH_BYTES", size * 2_000)
            source = Files("in/*") if kind == "files" else Records(self.waiting.copy)
            declaration = {"name": self.name, "columns": COLUMNS, "transform": self.transform, "max_rejects": 1}
            self.project.load(source, self.model.into, **declaration)
            self.waiting.clear()
            assert Counter(warehouse.texts(self.name, NAMES)) == texts(self.model.table.values())
            query = "SELECT original FROM headrace.rejects WHERE pipeline = %s"
            # A row that has only a word for its id is taken for a heading, and is kept as a list.
            originals = (
                row if isinstance(row, dict) else {"id": row[0]} for row in warehouse.column(query, [self.name])
            )
            stored, expected = texts(originals), texts(self.model.rejects)
            assert stored.keys() == expected.keys()
            assert stored <= expected if options["mode"] == "merge" else stored == expected

        def arrive(self, rows, suffix):
            columns = [name for name in NAMES if kind == "calls" or any(name in row for row in rows)]
            self.model.take(rows, columns)
            self.waiting += rows
            text = as_csv(rows, columns) if suffix == "csv" else "".join(json.dumps(row) + "\n" for row in rows)
            self.project.write(f"in/{next(numbers):06}.{suffix}", text)

    run_state_machine_as_test(Arrivals, settings=settings(max_examples=3, stateful_step_count=5))
