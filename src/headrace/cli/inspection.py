"""Finding out what is in a file or a checkpoint. A file goes through the same stages as in a load."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar, cast

import pyarrow as pa

from headrace.arrow.batches import LINE, PART, as_text, table_of
from headrace.arrow.types import tag, unify
from headrace.arrow.values import from_arrow
from headrace.contracts.parts import PartsHeld
from headrace.contracts.streams import Unreadable
from headrace.engine.checkpoints import arrow_files
from headrace.engine.checkpoints.checkpoint import Checkpoint
from headrace.engine.checkpoints.folder import MANIFEST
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

_SAMPLES = 3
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


class _Lenient(Workers):
    """Workers that collect errors instead of passing them on, so that the rows before an error can be shown."""

    def __init__(self) -> None:
        super().__init__()
        self.errors: list[HeadraceError] = []

    def run(self, jobs: Iterable[Callable[[], T]]) -> Iterator[T]:
        for pieces in cast(Iterator[list[Any]], super().run(jobs)):
            self.errors += [piece.error for piece in pieces if isinstance(piece, Unreadable)]
            yield cast(T, [piece for piece in pieces if not isinstance(piece, Unreadable)])


def checkpoint_at(path: Path) -> Path | None:
    """An Arrow file, a checkpoint's folder, or the folder in which a pipeline's stage keeps its one checkpoint."""
    if path.is_file():
        return path if path.suffix == ".arrow" else None
    manifests = [*path.glob(MANIFEST), *path.glob(f"*/{MANIFEST}")]
    return manifests[0].parent if len(manifests) == 1 and any(manifests[0].parent.glob("*.arrow")) else None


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
        _add_rows(found, validated.batches(), rows_shown)
        reasons = _add_rejects(found, [raw, validated], plan.names)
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


def inspect_checkpoint(path: Path, rows_shown: int) -> Inspection:
    files = [path] if path.is_file() else list(path.iterdir())
    found = Inspection(str(path), sum(file.stat().st_size for file in files), layout={"format": "checkpoint"})
    damaged = HeadraceError(f"{path} is cut short or damaged.", "If it is a checkpoint, the next run makes it anew.")
    if path.is_file():
        try:
            _add_rows(found, [arrow_files.read(path)], rows_shown)
        except (pa.ArrowInvalid, OSError):
            raise damaged from None
    elif (checkpoint := Checkpoint(path)).is_sound():
        _add_rows(found, checkpoint.batches(), rows_shown)
        _add_rejects(found, [checkpoint], {})
    else:
        raise damaged
    return found


def _add_rows(found: Inspection, batches: Iterable[pa.Table], shown: int) -> None:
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
            if len(seen := samples.setdefault(name, {})) < _SAMPLES:
                seen.update(dict.fromkeys(as_text(values.drop_null()[:200]).to_pylist()))
    found.rows = profile.rows
    found.columns = [each | {"samples": list(samples[each["name"]])[:_SAMPLES]} for each in profile.columns(schema)]


def _stored(column: pa.Field, values: pa.ChunkedArray) -> tuple[pa.Field, Any]:
    """The column with a type that Headrace stores, since an Arrow file may come from another program."""
    return (column, values) if tag(column, "sql") else from_arrow(column.name, values)


def _texts(data: pa.Table) -> list[dict[str, str | None]]:
    return pa.table([as_text(column) for column in data.columns], data.column_names).to_pylist()


def _add_rejects(found: Inspection, stages: Sequence[Checkpoint], names: dict[int, str]) -> Counter[tuple[int, str]]:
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
