"""Finding out what is in a file. It goes through the same stages as in a load."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

import pyarrow as pa

from headrace.arrow.batches import LINE, PART, as_text, table_of
from headrace.arrow.types import tag, unify
from headrace.arrow.values import from_arrow
from headrace.contracts.parts import PartsHeld
from headrace.contracts.streams import Unreadable
from headrace.engine.checkpoints.checkpoint import Checkpoint
from headrace.engine.guards import guard_rejects
from headrace.engine.offline import first_load
from headrace.engine.stages.extract import extract
from headrace.engine.stages.validate import validate
from headrace.engine.work import Work
from headrace.errors import GuardError, HeadraceError
from headrace.pipeline.spec import Recipe
from headrace.quality.profile import Profile
from headrace.sources.files import Files
from headrace.sources.files.formats.content import CutShort
from headrace.sources.files.reader import FileReader
from headrace.system.threads import Workers

T = TypeVar("T")

SAMPLES = 3
_NOTES_SHOWN = 50
_REJECTS_SHOWN = 10


@dataclass
class Inspection:
    file: str
    bytes: int = 0
    files: int = 1
    layout: dict[str, Any] = field(default_factory=dict)
    """The format, and what else the reader found: the delimiter, the header's line, the sheet."""
    rows: int = 0
    """How many rows would load."""
    rejected: int = 0
    reasons: dict[str, int] = field(default_factory=dict)
    first_rejects: list[dict[str, Any]] = field(default_factory=list)
    nulled: dict[str, int] = field(default_factory=dict)
    """How many values were taken for nulls, by column and word."""
    truncated: bool = False
    problems: list[str] = field(default_factory=list)
    """Why a load would fail."""
    notes: list[str] = field(default_factory=list)
    columns: list[dict[str, Any]] = field(default_factory=list)
    first_rows: list[dict[str, str | None]] = field(default_factory=list)
    last_rows: list[dict[str, str | None]] = field(default_factory=list)
    declaration: str = ""
    tables: list[str] = field(default_factory=list)
    """Of a pipeline's folder, the tables that have checkpoints in it."""


class _Lenient(Workers):
    """Workers that collect errors instead of passing them on, so that the rows before an error can be shown."""

    def __init__(self) -> None:
        super().__init__()
        self.errors: list[HeadraceError] = []

    def run(self, jobs: Iterable[Callable[[], T]]) -> Iterator[T]:
        for pieces in cast(Iterator[list[Any]], super().run(jobs)):
            self.errors += [piece.error for piece in pieces if isinstance(piece, Unreadable)]
            yield cast(T, [piece for piece in pieces if not isinstance(piece, Unreadable)])


def inspect_files(source: Files, rows_shown: int) -> Inspection:
    lenient = _Lenient()
    with first_load("inspect", Recipe(source=source)) as (work, (raw, validated, _)):
        plan, reader = work.plan, cast(FileReader, work.stream)
        with raw.writer() as out:
            list(extract(replace(work, workers=lenient), out))
        with validated.writer() as out:
            list(validate(work, raw, out))
        found = Inspection(
            reader.info.location, sum(part.size for part in plan.read), len(plan.read), reader.description
        )
        found.notes = [*raw.facts["notes"], *validated.facts["notes"].values()][:_NOTES_SHOWN]
        found.nulled = dict(validated.facts["nulled"])
        add_rows(found, validated.batches(), rows_shown)
        reasons = add_rejects(found, [raw, validated], plan.names)
        errors = [*plan.listing.errors, *lenient.errors] or _guards(work, dict(raw.facts["read"]), reasons)
        headers = {column.name: tag(column, "header") for schema in reversed(raw.schemas) for column in schema}
    found.truncated = any(isinstance(error, CutShort) for error in errors)
    found.problems = list(dict.fromkeys(map(str, errors)))[:_REJECTS_SHOWN]
    for column in found.columns:
        column["header"] = headers[column["name"]]
        if suggested := validated.facts["suggested_types"].get(column["name"]):
            column["suggested_type"] = suggested
    return found


def _guards(work: Work, read: dict[int, int], reasons: Counter[tuple[int, str]]) -> list[HeadraceError]:
    rejected = Counter[int]()
    for (part, _), count in reasons.items():
        rejected[part] += count
    parts = [part._replace(read=read.get(part.id, 0), rejected=rejected[part.id]) for part in work.plan.read]
    try:
        guard_rejects(work, parts, reasons)
    except PartsHeld as held:
        return list(held.errors.values())
    except GuardError as error:
        return [error]
    return []


def add_rows(found: Inspection, batches: Iterable[pa.Table], shown: int) -> None:
    profile, schema = Profile(), pa.schema([])
    samples: dict[str, dict[str, None]] = {}
    for batch in batches:
        data = table_of(
            _stored(column, batch[column.name]) for column in batch.schema if column.name not in (PART, LINE)
        )
        profile.add(Profile.of(data))
        schema = unify([schema, data.schema])
        found.first_rows += _texts(data[: shown - len(found.first_rows)])
        found.last_rows = [*found.last_rows, *_texts(data[-shown:])][-shown:]
        for name, values in zip(data.column_names, data.columns, strict=True):
            if len(seen := samples.setdefault(name, {})) < SAMPLES:
                seen.update(dict.fromkeys(as_text(values.drop_null()[:200]).to_pylist()))
    found.rows = profile.rows
    found.columns = [each | {"samples": list(samples[each["name"]])[:SAMPLES]} for each in profile.columns(schema)]


def _stored(column: pa.Field, values: pa.ChunkedArray) -> tuple[pa.Field, Any]:
    """The column with a type that Headrace stores, since an Arrow file may come from another program."""
    return (column, values) if tag(column, "sql") else from_arrow(column.name, values)


def _texts(data: pa.Table) -> list[dict[str, str | None]]:
    return pa.table([as_text(column) for column in data.columns], data.column_names).to_pylist()


def add_rejects(found: Inspection, stages: Sequence[Checkpoint], names: dict[int, str]) -> Counter[tuple[int, str]]:
    """Add the stages' rejects to `found`. Returns their counts by part and reason."""
    by_part, reasons, first = Counter[tuple[int, str]](), Counter[str](), []
    for table in (table for stage in stages for table in stage.rejects()):
        by_part.update(zip(table[PART].to_pylist(), table["reason"].to_pylist(), strict=True))
        reasons.update(table["reason"].to_pylist())
        first += table.sort_by([(PART, "ascending"), (LINE, "ascending")])[:_REJECTS_SHOWN].to_pylist()
    found.rejected, found.reasons = reasons.total(), dict(reasons.most_common())
    found.first_rejects = [
        {
            "part": names.get(row[PART]),
            "line": row[LINE],
            "reason": row["reason"],
            "original": json.loads(row["original"]),
        }
        for row in sorted(first, key=lambda row: (row[PART], row[LINE] or 0))[:_REJECTS_SHOWN]
    ]
    return by_part
