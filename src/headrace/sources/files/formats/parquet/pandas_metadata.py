"""What pandas keeps in a file's metadata: its index, and the types that Parquet lacks."""

import json
from typing import NamedTuple

import pyarrow as pa

_LEFT_OUT = "pandas' index has no name, so it was taken for row numbers. If it is data, name it before saving."


class PandasMetadata(NamedTuple):
    names: dict[str, str | None]
    """For a stored column of the index, the name to load it under. None leaves it out."""
    ranges: dict[str, range]
    """Each named RangeIndex, which has no stored column."""
    durations: set[str]
    """Columns that fastparquet stores as times of day."""
    notes: list[str]


def pandas_metadata(schema: pa.Schema, metadata: dict[bytes, bytes], rows: int) -> PandasMetadata:
    """Parse the metadata. An index is loaded as data, unless it is one unnamed column of integers."""
    found = PandasMetadata({}, {}, set(), [])
    try:
        stated = json.loads(metadata.get(b"pandas", b"{}"))
        columns = {each.get("field_name", each["name"]): each for each in stated.get("columns", [])}
        found.durations.update(name for name, each in columns.items() if "timedelta" in str(each["numpy_type"]))
        for index in (each for each in stated.get("index_columns", []) if isinstance(each, dict)):
            _add_range(found, index["name"], range(index["start"], index["stop"], index["step"]), rows)
    except (ValueError, LookupError, TypeError, AttributeError):
        columns = {}
        found.notes.append("what pandas recorded of it cannot be read, so its index may be missing.")
    levels = [field for field in schema if field.name.startswith("__index_level_")]
    for field in levels:
        if (name := columns.get(field.name, {}).get("name")) not in (None, field.name):
            found.names[field.name] = str(name)  # a column has that name too
        elif len(levels) == 1 and pa.types.is_integer(field.type):
            found.names[field.name] = None
            found.notes.append(_LEFT_OUT)
    return found


def _add_range(found: PandasMetadata, name: object, values: range, rows: int) -> None:
    if name is None:
        found.notes.extend([_LEFT_OUT] if values.start or values.step != 1 else [])
    elif len(values) == rows:
        found.ranges[str(name)] = values
    else:
        found.notes.append(f"pandas' index {name} is lost, as it was saved for other rows. Save it with index=True.")
