"""The key that a rejected row would have had in the table, spelled so that it equals that of a row which loads."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.batches import LINE, as_text, data_schema, flat, table_of, with_origin
from headrace.arrow.decimals import without_end_zeros
from headrace.arrow.source_text import untyped, with_source_text, without_source_text
from headrace.arrow.types import tagged
from headrace.arrow.values import Column, plain_text
from headrace.contracts.names import snake_case
from headrace.contracts.parts import WHOLE
from headrace.engine.checkpoints.checkpoint import schema_from_text
from headrace.engine.stages.row_counts import RowCounts
from headrace.quality.convert import convert, field_of, kind_of
from headrace.quality.reading import NUMBERS, TIMES, Reading
from headrace.warehouse.keyed_rejects import Version

_NO_KEY = Version("", [])
_CONVERTED = ("boolean", "json", *NUMBERS, *TIMES)


def key_texts(batch: pa.Table, key: Sequence[str]) -> pa.Array:
    """Each row's key as one text, which is NULL if a column of it is."""
    return pc.binary_join_element_wise(*(_spelled(batch, name) for name in key), "\x1f")


def versions_of(batch: pa.Table, key: Sequence[str], order_by: Sequence[str]) -> list[Version]:
    columns = [key_texts(batch, key), *(_spelled(batch, name) for name in order_by)]
    rows = zip(*(column.to_pylist() for column in columns), strict=True)
    return [Version(text, ranks) if text else _NO_KEY for text, *ranks in rows]


def _spelled(batch: pa.Table, name: str) -> pa.Array:
    if name not in batch.schema.names:
        return pa.nulls(len(batch), pa.string())
    text, kind = as_text(batch[name]), kind_of(batch.field(name))
    if kind in TIMES:  # so that a date equals its midnight, and whole seconds sort before their fractions
        return pc.replace_substring_regex(text, " 00:00:00$|Z$", "")
    return without_end_zeros(text) if kind == "decimal" else text


class RejectKeys:
    """Takes rejected rows through the column types and the transform, with NULL for each value that does not fit."""

    def __init__(self, counts: RowCounts) -> None:
        self._recipe = counts.work.recipe
        self._key, self._order_by = counts.work.key, counts.work.order_by
        self._schema = schema_from_text(counts.validated.facts["columns"])
        self._readings = counts.validated.facts["readings"]
        self._text_columns = counts.validated.facts["text_columns"]
        self._scales = counts.transformed.facts["scales"]
        names = counts.raw.facts["names"]
        declared = {
            names.get(header, snake_case(header)): name
            for name, column in self._recipe.columns.items()
            for header in column.source
        }
        self._names = {header: declared.get(name, name) for header, name in names.items()}

    def of(self, originals: Sequence[Any]) -> list[Version]:
        rows = [self._by_column(each) if isinstance(each, dict) else {} for each in originals]
        fields = [each for each in self._schema if self._recipe.transform or each.name in (*self._key, *self._order_by)]
        if not fields:
            return [_NO_KEY] * len(rows)
        texts = pa.table({each.name: pa.array([row.get(each.name) for row in rows], pa.string()) for each in fields})
        data = table_of(self._typed(field, flat(texts[field.name])) for field in fields)
        versions = versions_of(untyped(data, texts, self._text_columns), self._key, self._order_by)
        if places := [place for place, row in enumerate(rows) if row and self._recipe.transform]:
            data = with_source_text(data, texts, texts.column_names if self._text_columns else ())
            for place, version in self._transformed(with_origin(data.take(places), WHOLE, pa.array(places))):
                versions[place] = version
        return versions

    def _by_column(self, original: Mapping[str, Any]) -> dict[str, str]:
        return {self._names.get(key, key): plain_text(value) for key, value in original.items() if value is not None}

    def _typed(self, field: pa.Field, text: pa.Array) -> Column:
        stored = self._readings.get(field.name)
        if not stored or stored[0] not in _CONVERTED:
            return field.with_type(pa.string()), text
        reading = Reading(*stored)
        if field.name in self._recipe.columns:
            reading = reading._replace(declared=True)
        values = convert(text, reading).values
        field = field_of(field.name, values, reading)
        return tagged(field, scale=str(self._scales.get(field.name, 0))), values

    def _transformed(self, batch: pa.Table) -> list[tuple[int, Version]]:
        """A row that the function drops, or cannot take, keeps the key that the source gave it, if any."""
        from headrace.frames.transformer import Transformer

        assert self._recipe.transform
        schema = without_source_text(data_schema(batch.schema))
        result = Transformer(self._recipe.transform, schema, text_columns=self._text_columns).attempt(batch)
        if result is None:
            return []
        return list(zip(result[LINE].to_pylist(), versions_of(result, self._key, self._order_by), strict=True))
