"""Calling the user's pandas function: Arrow in, Arrow out."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from headrace.arrow.batches import LINE, PART, conform, flat, joined, runs_of, text_bytes, with_origin
from headrace.arrow.source_text import as_source_text
from headrace.contracts.functions import name_of, rowwise, user_code
from headrace.contracts.names import column_names, distinct_headers
from headrace.contracts.parts import WHOLE
from headrace.errors import HeadraceError, nearest
from headrace.frames import gaps, tracing
from headrace.frames.convert import ROW, to_frame
from headrace.frames.restoring import restore
from headrace.frames.rowwise import require_rowwise

_FEW_PARTS = 8
_ROW_NUMBERS = re.compile(r"\b(index|level_\d)\b")
_Result = tuple[pa.Table, np.ndarray | None]
"""The function's rows and, if that is known, the row of the input that each came from."""


@dataclass(frozen=True)
class Transformer:
    function: Callable[[pd.DataFrame], pd.DataFrame]
    schema: pa.Schema
    """Every column of the validated data. The function gets them all, whichever a batch has."""
    key: Sequence[str] = ()
    """The merge key, if any. The order of the rows with one key decides which wins."""
    text_columns: Collection[str] = ()
    """The result's columns that get the source's own text."""
    _types_without_gaps: dict[str, pa.DataType] = field(default_factory=dict)

    def whole(self, batches: Iterable[pa.Table]) -> pa.Table:
        """Apply a plain function to all the batches at once. Its result is one part."""
        tables = list(batches)
        schema = pa.schema(
            {each.name: each for own in (*(table.schema for table in tables), self.schema) for each in own}.values()
        )
        batch = pa.concat_tables(conform(table, schema) for table in tables) if tables else schema.empty_table()
        return with_origin(self._apply(batch, trace=False)[0], WHOLE)

    def rowwise(self, batch: pa.Table) -> pa.Table:
        """Apply a `@rowwise` function. Each row of the result keeps the part that it came from."""
        parts = flat(batch[PART])
        stretches = list(runs_of(parts))
        table, rows = self._apply_to_rows(batch, trace=len(stretches) > 1)
        if rows is not None:
            table = with_origin(table, parts.take(rows), batch[LINE].take(rows))
            return table.take(np.argsort(rows, kind="stable")) if self.key and (np.diff(rows) < 0).any() else table
        if len(stretches) < 2:
            return with_origin(table, stretches[0][0] if stretches else WHOLE)
        if len(stretches) > _FEW_PARTS and not self._repeats_key(table):
            found = tracing.parts_by_halves(self._result_of, table, batch, parts.to_numpy())
            if found is not None:
                return with_origin(table, pa.array(found))
        return joined([self.rowwise(batch[start:stop]) for _, start, stop in stretches])

    def require_rowwise(self, batch: pa.Table) -> None:
        require_rowwise(self._title, self._result_of, batch)

    def attempt(self, batch: pa.Table) -> pa.Table | None:
        """Like `rowwise`, for rows that the function may not expect. None if it fails, or its rows cannot be traced."""
        try:
            table, rows = self._apply_to_rows(batch, trace=True)
        except HeadraceError:
            return None
        return None if rows is None else with_origin(table, batch[PART].take(rows), batch[LINE].take(rows))

    @property
    def _title(self) -> str:
        return f"The transform {name_of(self.function)}"

    def _result_of(self, batch: pa.Table) -> pa.Table:
        return self._apply_to_rows(batch, trace=False)[0]

    def _apply_to_rows(self, batch: pa.Table, *, trace: bool) -> _Result:
        """Apply the function so that no row's result depends on the nulls in other rows."""
        table, rows = self._apply_beside_text(batch, trace=trace)
        groups = gaps.groups_to_keep_apart(table, batch, rows)
        try:
            results = [self._apply_beside_text(batch.take(group), trace=rows is not None) for group in groups]
        except HeadraceError:  # the function fails on an all-null column
            return table, rows
        if not results:
            return table, rows
        table = joined([each for each, _ in results])
        if any(own is None for _, own in results):
            return table, None
        rows = np.concatenate([group[own] for group, (_, own) in zip(groups, results, strict=True)])
        order = np.argsort(rows, kind="stable")
        return table.take(order), rows[order]

    def _apply_beside_text(self, batch: pa.Table, *, trace: bool) -> _Result:
        """Apply the function. Some `.str` methods fail on an all-null column, so retry with an extra row of text."""
        try:
            return self._apply(batch, trace=trace)
        except HeadraceError:
            if (longer := gaps.with_row_of_text(batch, self.schema)) is not None:
                with suppress(HeadraceError):
                    table, rows = self._apply(longer, trace=True)
                    if rows is not None:
                        return table.filter(rows < len(batch)), rows[rows < len(batch)]
            raise

    def _apply(self, batch: pa.Table, *, trace: bool) -> _Result:
        """Apply the function. `trace` asks for each row's origin, even if that takes a second call."""
        data = conform(batch, self.schema)
        given = to_frame(data)
        result = self._call(given)
        rows = tracing.rows_by_marks(result, given)
        must_trace = trace or bool(self.text_columns)
        if rows is None and must_trace:
            rows = tracing.rows_by_extra_column(self._call, result, given)
        table = self._with_whole_numbers(self._to_arrow(result, data, rows), data, rows)
        if rows is None and not must_trace and isinstance(self.function, rowwise) and self._repeats_key(table):
            rows = tracing.rows_by_extra_column(self._call, result, given)
        return as_source_text(table, batch, self.text_columns, rows) if self.text_columns else table, rows

    def _repeats_key(self, table: pa.Table) -> bool:
        has_key = bool(self.key) and set(self.key) <= set(table.schema.names)
        return has_key and len(table.group_by(list(self.key)).aggregate([])) < len(table)

    def _call(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Call the function. A column that has never had a value is text or, if the function fails on that, floats."""
        try:
            return self._call_with_row_numbers(frame)
        except HeadraceError:
            if untyped := [each.name for each in self.schema if pa.types.is_null(each.type)]:
                with suppress(HeadraceError):
                    return self._call_with_row_numbers(frame.astype(dict.fromkeys(untyped, float)))
            raise

    def _call_with_row_numbers(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Call the function. `reset_index()` names the row numbers `index` or `level_0` only if the index has no name.

        So a function that may use those names is called again with an unnamed index. Unused row numbers are dropped.
        """
        try:
            result = self._call_once(frame)
        except HeadraceError as error:
            if not _ROW_NUMBERS.search(str(error.__cause__)):
                raise
            return self._call_once(frame.rename_axis(None))
        if ROW not in list(result):
            return result
        again = self._call_once(frame.rename_axis(None))
        return again.drop(columns=[name for name in again if name not in result and _ROW_NUMBERS.fullmatch(str(name))])

    def _call_once(self, frame: pd.DataFrame) -> pd.DataFrame:
        try:
            with user_code(self._title):
                result = self.function(frame.copy(deep=False))
        except HeadraceError as error:
            if isinstance(cause := error.__cause__, KeyError) and cause.args and cause.args[0] not in self.schema.names:
                error.way_on = f"Is that a column? {nearest(str(cause.args[0]), self.schema.names)}"
            raise
        if not isinstance(result, pd.DataFrame):
            returned = "nothing" if result is None else f"a {type(result).__name__}"
            raise HeadraceError(f"{self._title} returned {returned}, not a DataFrame.", "Return the frame.")
        return result

    def _to_arrow(self, result: pd.DataFrame, data: pa.Table, rows: np.ndarray | None) -> pa.Table:
        table = restore(result, data, rows)
        if not table.num_columns:
            raise HeadraceError(f"{self._title} returned no columns.", "Return at least one.")
        for name, values in zip(table.schema.names, table.columns, strict=True):
            if pa.types.is_string(values.type) and not text_bytes(flat(values)).min(initial=1):
                raise HeadraceError(
                    f"The transform put a NUL character in {name}, which cannot be stored.", "Remove it."
                )
        return table.rename_columns(column_names(distinct_headers(table.schema.names)))

    def _with_whole_numbers(self, table: pa.Table, data: pa.Table, rows: np.ndarray | None) -> pa.Table:
        """Restore the integers that pandas made floats because of a null. A call on one row without nulls identifies
        them.
        """
        has_gaps = any(each.null_count for each in data.columns)
        for place, (name, values) in enumerate(zip(table.schema.names, table.columns, strict=True)):
            was_float = name in data.schema.names and pa.types.is_floating(data.field(name).type)
            if values.type != pa.float64() or was_float or not (has_gaps or values.null_count):
                continue
            with suppress(pa.ArrowInvalid):  # a fraction
                whole = values.cast(pa.int64())
                if name not in self._types_without_gaps:
                    self._learn_type(name, data if rows is None else data.take(rows[np.asarray(values.is_valid())]))
                if pa.types.is_integer(type_ := self._types_without_gaps.get(name, values.type)):
                    table = table.set_column(place, name, whole.cast(type_))
        return table

    def _learn_type(self, name: str, data: pa.Table) -> None:
        row = gaps.fullest_row(data)
        with suppress(HeadraceError):
            alone = self._to_arrow(self._call(to_frame(row)), row, None)
            if name in alone.schema.names and len(alone) and not alone[name].null_count:
                self._types_without_gaps[name] = alone[name].type
