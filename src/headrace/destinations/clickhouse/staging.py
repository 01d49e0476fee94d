"""Staging a change's rows in a scratch table that has the target table's types."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.batches import LINE, PART, as_text, conform, reject_rows, rejects_table
from headrace.arrow.types import TIMESTAMP_UTC
from headrace.destinations.base import Change
from headrace.destinations.clickhouse import types
from headrace.destinations.clickhouse.columns import Column
from headrace.destinations.clickhouse.relation import TAG, Relation
from headrace.destinations.clickhouse.session import literal

_ENGINE = "ENGINE = MergeTree ORDER BY tuple()"
_REJECTS_AT_ONCE = 50_000


def stage(change: Change, columns: Sequence[Column], sent: Relation, staged: Relation) -> tuple[int, list[pa.Table]]:
    """Fill `staged`, through `sent`, with the rows that fit its types. Returns their count, and the rejects."""
    session = staged.session
    names = {f"c{place}": column for place, column in enumerate(columns)}
    kinds = [f"{name} Nullable({column.type if _is_native(column) else types.TEXT})" for name, column in names.items()]
    session.run(f"CREATE TABLE {sent.sql} ({', '.join([*kinds, 'part Int64', 'line Nullable(Int64)'])}) {_ENGINE}")
    _send(change, names, sent)

    typed = [f"{column.sql} Nullable({column.type})" for column in columns]
    session.run(f"CREATE TABLE {staged.sql} ({', '.join([*typed, f'{TAG} Int64'])}) {_ENGINE}")
    values = "".join(f", {_value(name, column)} AS {name}_value" for name, column in names.items())
    faults = "".join(f"{test}, {literal(reason)}, " for item in names.items() for test, reason in _faults(*item))
    reason = f"multiIf({faults}'')" if faults else "''"
    judged = f"(SELECT *, {reason} AS reason FROM (SELECT *{values} FROM {sent.sql}))"
    fitting = "".join(f"{name}_value, " for name in names)
    session.insert(f"INSERT INTO {staged.sql} SELECT {fitting}part FROM {judged} WHERE reason = ''")

    rows = staged.count()
    if rows == change.rows:
        return rows, []
    texts = "".join(f"toString({name}), " for name in names)
    misfits = session.arrow(f"SELECT {texts}part, line, reason FROM {judged} WHERE reason != ''")
    return rows, list(_rejects(misfits, columns))


def _is_native(column: Column) -> bool:
    """Whether every value is sure to fit, so that the column need not be sent as text."""
    type_ = column.data.type
    if pa.types.is_decimal(type_):
        return column.type == types.type_for(column.data, ())
    return types.NATIVE.get(type_) == column.type


def _send(change: Change, names: dict[str, Column], sent: Relation) -> None:
    schema, rows = pa.schema(column.data for column in names.values()), 0
    for batch in filter(len, change.batches()):
        data, arrays = conform(batch, schema), {"part": batch[PART], "line": batch[LINE]}
        for (name, column), values in zip(names.items(), data.columns, strict=True):
            arrays[name] = values if _is_native(column) else as_text(values)
            if change.nulls_are_blanks and column.type == types.TEXT and not column.is_nullable:
                arrays[name] = arrays[name].fill_null("")
        sent.session.send(sent.sql, pa.table(arrays))
        change.context.progress.show(f"loading, {(rows := rows + len(batch)):,} of {change.rows:,} rows")


def _value(name: str, column: Column) -> str:
    if column.type == types.TEXT:
        return f"unhex(substring({name}, 3))" if pa.types.is_binary(column.data.type) else name
    return name if _is_native(column) else types.converted(name, column.type, is_utc=column.data.type == TIMESTAMP_UTC)


def _faults(name: str, column: Column) -> Iterator[tuple[str, str]]:
    """SQL for each way in which a value may not fit, with the reason for rejecting its row."""
    if not column.is_nullable:
        yield f"{name} IS NULL", f"{column.data.name} is missing, and its column in ClickHouse is not Nullable"
    if not _is_native(column) and column.type != types.TEXT:
        fits = types.means(f"{name}_value", column.type, name, is_utc=column.data.type == TIMESTAMP_UTC)
        yield f"{name} IS NOT NULL AND NOT {fits}", f"{column.data.name} does not fit ClickHouse's {column.type[:80]}"


def _rejects(misfits: pa.Table, columns: Sequence[Column]) -> Iterator[pa.Table]:
    fields = [column.data.with_type(pa.string()) for column in columns]
    schema = pa.schema([*fields, (PART, pa.int64()), (LINE, pa.int64())])
    rows = pa.Table.from_arrays(misfits.columns[:-1], schema=schema)
    for reason in misfits["reason"].unique():
        for batch in rows.filter(pc.equal(misfits["reason"], reason)).to_batches(_REJECTS_AT_ONCE):
            yield rejects_table(reject_rows(pa.table(batch), reason.as_py()))
