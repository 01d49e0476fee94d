"""Validating one batch: each row is passed on with its types, or set aside under the first rule that it breaks."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.batches import (
    LINE,
    PART,
    as_text,
    conform,
    data_of,
    flat,
    reject_rows,
    runs_of,
    table_of,
    text_bytes,
)
from headrace.arrow.types import tag
from headrace.arrow.values import to_json
from headrace.contracts.parts import Reject
from headrace.quality.checks import Check
from headrace.quality.columns import Column
from headrace.quality.convert import ESCAPED_NUL, Converted, convert, field_of, kind_of, trimmed
from headrace.quality.inference.evidence import Advice, Decision
from headrace.quality.null_words import named_nulls, usual_nulls, without, without_named_nulls
from headrace.quality.numbers import NO_PERCENT_SIGN
from headrace.quality.profile import Profile
from headrace.quality.reading import PERCENT, Reading
from headrace.settings import noting_settings


@dataclass
class Validated:
    batch: pa.Table
    originals: pa.Table | None
    """The same rows as the source gave them, for as long as one may still be rejected."""
    is_first: bool = False
    """Whether this is a change's first batch, on which the checks marked `rowwise` are verified."""
    set_aside: list[tuple[str, pa.Table]] = field(default_factory=list)
    """Rows as the source gave them, under each reason."""
    nulled: Counter[str] = field(default_factory=Counter)
    misfit_columns: set[str] = field(default_factory=set)
    null_word_columns: set[str] = field(default_factory=set)
    profile: Profile = field(default_factory=Profile)
    settings: set[str] = field(default_factory=set)
    """The names of the settings that the checks read."""

    def reject(self, failures: Sequence[tuple[str, pa.Array]]) -> None:
        """Set aside the rows that are true in any of the masks."""
        assert self.originals is not None
        gone = None
        for reason, failed in failures:
            if failed.true_count:
                first = failed if gone is None else pc.and_not(failed, gone)
                self.set_aside.append((reason, self.originals.filter(first)))
                gone = failed if gone is None else pc.or_(gone, failed)
        if gone is not None:
            self.batch, self.originals = (rows.filter(pc.invert(gone)) for rows in (self.batch, self.originals))

    def rejects(self) -> list[Reject]:
        """The rejects, built on demand, since a wrong guess at a type sets many rows aside that are then discarded."""
        return [reject for reason, rows in self.set_aside for reject in reject_rows(rows, reason)]

    def count_nulls(self, name: str, values: pa.Array, gaps: pa.Array | None) -> None:
        if gaps is not None:
            for each in pc.utf8_trim_whitespace(as_text(values.filter(gaps))).value_counts().to_pylist():
                self.nulled[f'{name} is "{each["values"]}"'] += each["counts"]


@dataclass(frozen=True)
class Rules:
    columns: Mapping[str, Column]
    decisions: Mapping[str, Decision]
    checks: Sequence[Check]
    schema: pa.Schema
    """Every column that some batch has, or that earlier loads had."""
    null: Sequence[str] = ()
    """The words that mean a null in any column."""
    keeps_originals: bool = False

    def convert(self, raw: pa.Table, *, is_first: bool) -> Validated:
        result = Validated(raw, raw, is_first)
        failures: list[tuple[str, pa.Array]] = []
        converted = {}
        for source in data_of(raw).schema:
            name, decision, column = source.name, self.decisions[source.name], self.columns.get(source.name)
            given = flat(raw[name])
            named = named_nulls(source, given, self.null)
            result.count_nulls(name, given, named)
            given = without(given, named)
            target, (values, misfits, gaps) = _read(source, given, decision, flat(raw[PART]))
            result.count_nulls(name, given, gaps)
            if gaps is not None:
                result.null_word_columns.add(name)
            invalid = []
            if misfits is not None and decision.reading:
                result.misfit_columns.add(name)
                reason = f"{name} is not {decision.reading.expected}"
                invalid = _with_advice(reason, given, misfits, decision.advice)
            if column and column.sign == PERCENT and (bare := _bare_numbers(source, given, values)) is not None:
                invalid.append((f"{name} has no % sign: for plain numbers, declare it as Money()", bare))
                values = without(values, bare)
            if column and column.on_invalid == "null":
                result.nulled += Counter({reason: failed.true_count for reason, failed in invalid})
            else:
                failures += invalid
            if (nul := _with_nul(target, values)) is not None:
                failures.append((f"{name} holds a NUL byte", nul))
            converted[name] = (target, values)
        for name, column in self.columns.items():
            if column.required:
                values = converted[name][1] if name in converted else pa.nulls(len(raw))
                missing = (trimmed(values) if pa.types.is_string(values.type) else values).is_null()
                failures.append((f"{name} is missing", missing))
        if self.null or not all(self.decisions[name].as_is for name in converted):
            result.batch = table_of([*converted.values(), *((raw.field(n), raw[n]) for n in (PART, LINE))])
        result.reject(failures)
        return result if self.checks else self._finished(result)

    def check(self, result: Validated) -> Validated:
        """Apply the checks. Each sees only the rows that passed the ones before it."""
        if not self.checks:
            return result
        for check in self.checks:
            if len(result.batch):
                data = data_of(result.batch)
                own = {column.name: column for column in data.schema}
                every_column = pa.schema(own.get(column.name, column) for column in self.schema)
                data = conform(data, every_column)
                with noting_settings(result.settings):
                    result.reject([(check.name, check.failures(data))])
                if result.is_first:
                    check.require_rowwise(data)
        return self._finished(result)

    def _finished(self, result: Validated) -> Validated:
        kept = result.originals if self.keeps_originals else None
        result.originals = None if kept is None else without_named_nulls(kept, self.null)
        result.profile = Profile.of(data_of(result.batch))
        return result


def _with_advice(
    reason: str, given: pa.Array, misfits: pa.Array, advice: Sequence[Advice]
) -> list[tuple[str, pa.Array]]:
    """Split the misfits by reason. Each gets the first advice that matches it."""
    reasons = []
    for pattern, way_on in advice:
        matches = pc.match_substring_regex(trimmed(as_text(given)), pattern).fill_null(False)
        reasons.append((f"{reason}: {way_on}", pc.and_(misfits, matches)))
        misfits = pc.and_not(misfits, matches)
    return [*reasons, (reason, misfits)]


def _bare_numbers(source: pa.Field, given: pa.Array, values: pa.Array) -> pa.Array | None:
    """Which values of a text file lack a % sign, so that 4.5 may be 4.5% or 450%. Typed formats hold fractions."""
    if kind_of(source) != "text" or tag(source, "untyped") in ("", "plain", "sheet"):
        return None
    bare = pc.and_(values.is_valid(), pc.match_substring_regex(given, NO_PERCENT_SIGN)).fill_null(False)
    return bare if bare.true_count else None


def _read(source: pa.Field, values: pa.Array, decision: Decision, parts: pa.Array) -> tuple[pa.Field, Converted]:
    reading = decision.reading
    if decision.as_is:
        return source, Converted(values, None)
    if reading is None:
        gaps = usual_nulls(trimmed(values)) if pa.types.is_string(values.type) else None
        return pa.field(source.name, pa.null()), Converted(pa.nulls(len(values)), None, gaps)
    text = as_text(values)
    if reading.style == "quote":
        if kind_of(source) not in ("json", "integer", "decimal", "boolean"):
            plain = (values if kind_of(source) == "float" else text).to_pylist()
            text = pa.array([value if value is None else to_json(value) for value in plain], pa.string())
        converted = Converted(text, None)
    elif decision.by_part and len(text):
        converted = _convert_by_part(text, reading, decision.by_part, parts)
    else:
        converted = convert(text, reading)
    return field_of(source.name, converted.values, reading), converted


def _convert_by_part(text: pa.Array, usual: Reading, by_part: Mapping[int, Reading], parts: pa.Array) -> Converted:
    pieces = [convert(text[start:stop], by_part.get(part, usual)).values for part, start, stop in runs_of(parts)]
    if len({piece.type for piece in pieces}) > 1:  # decimals of several sizes
        pieces = [as_text(piece) for piece in pieces]
    values = pa.concat_arrays(pieces)
    text = trimmed(text)
    gaps = usual_nulls(text) if usual.takes_null_words else None
    misfits = pc.and_(without(text, gaps).is_valid(), values.is_null())
    return Converted(values, misfits if misfits.true_count else None, gaps)


def _with_nul(column: pa.Field, values: pa.Array) -> pa.Array | None:
    """Which values hold the one character that PostgreSQL cannot store."""
    if not pa.types.is_string(values.type):
        return None
    if column.metadata and column.metadata.get(b"sql") == b"jsonb":
        return pc.match_substring_regex(values, ESCAPED_NUL).fill_null(False)
    if text_bytes(values).min(initial=1):
        return None
    return pc.match_substring(values, "\0").fill_null(False)
