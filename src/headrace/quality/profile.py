"""A summary of each column, built a batch at a time."""

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.batches import as_text
from headrace.arrow.types import sql_type
from headrace.contracts.sql_types import base_type


@dataclass
class Profile:
    rows: int = 0
    present: dict[str, int] = field(default_factory=dict)
    ranges: dict[str, list[tuple[float, str]]] = field(default_factory=dict)
    """Each column's lowest and highest value, as a key to sort by and as text."""

    @classmethod
    def of(cls, data: pa.Table) -> "Profile":
        profile = cls(len(data))
        for column, values in zip(data.schema, data.columns, strict=True):
            profile.present[column.name] = len(values) - values.null_count
            if profile.present[column.name] and (ends := _ends(column, values)):
                profile.ranges[column.name] = ends
        return profile

    def add(self, other: "Profile") -> None:
        self.rows += other.rows
        for name, count in other.present.items():
            self.present[name] = self.present.get(name, 0) + count
        for name, ends in other.ranges.items():
            both = self.ranges.get(name, []) + ends
            self.ranges[name] = [min(both), max(both)]

    def columns(self, schema: pa.Schema) -> list[dict[str, Any]]:
        return [
            {
                "name": column.name,
                "type": sql_type(column) or "text",
                "rows": self.rows,
                "missing": self.rows - self.present.get(column.name, 0),
                **dict(zip(("min", "max"), (text for _, text in self.ranges.get(column.name, [])), strict=False)),
            }
            for column in schema
        ]


def _ends(column: pa.Field, values: pa.ChunkedArray) -> list[tuple[float, str]]:
    type_ = values.type
    if pa.types.is_string(type_):
        if base_type(sql_type(column)) != "numeric":
            return []
        try:
            values = values.cast(pa.float64())
        except pa.ArrowInvalid:  # beyond the range of a float
            return []
    elif pa.types.is_binary(type_) or pa.types.is_boolean(type_) or pa.types.is_duration(type_):
        return []
    ends = pc.min_max(values)
    pair = pa.concat_arrays([pa.repeat(ends[end], 1) for end in ("min", "max")])
    keys = pair.view(pa.int32() if type_.bit_width == 32 else pa.int64()) if pa.types.is_temporal(type_) else pair
    return list(zip(keys.to_pylist(), as_text(pair).to_pylist(), strict=True))
