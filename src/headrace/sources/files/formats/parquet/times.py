"""Times that would be misread: in the old type INT96, or in the old calendar of Spark and Hive."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from headrace.errors import HeadraceError

_SPARK = b"org.apache.spark."
_GREGORIAN_SINCE = datetime(1582, 10, 15)
_ZONES_AGREE_SINCE = datetime(1900, 1, 1)
_MOST_MICROSECONDS = 2**63 // 1000 - 1
"""The furthest from 1970 that 64 bits hold as nanoseconds: the years 1677 to 2262."""


def int96_unit(file: parquet.ParquetFile, opened: Callable[[str], parquet.ParquetFile]) -> str:
    """The unit in which no INT96 time wraps or is rounded. `opened` gives the same file, read in a unit."""
    paths = [column.path for column in _columns(file) if column.physical_type == "INT96"]
    if not paths:
        return "ns"
    extremes = (pc.min_max(values.view(pa.int64())).values() for values in _times(opened("us"), paths))
    if all(abs(each.as_py() or 0) <= _MOST_MICROSECONDS for pair in extremes for each in pair):
        return "ns"
    for coarse, fine in zip(_times(opened("us"), paths), _times(opened("ns"), paths), strict=True):
        if not np.array_equal(_integers(coarse) * 1000, _integers(fine)):  # both wrap alike
            raise HeadraceError(
                "it has INT96 times with nanoseconds, and also outside the years 1677 to 2262.",
                "Save its times in microseconds, or as text.",
            )
    return "us"


def require_gregorian(file: parquet.ParquetFile) -> None:
    """Raise for early times from Spark 2 or Hive, which use the Julian calendar and outdated zone offsets."""
    metadata = file.metadata.metadata or {}
    spark = {key.removeprefix(_SPARK): text for key, text in metadata.items() if key.startswith(_SPARK)}
    version = spark.get(b"version", b"2." if spark else b"")
    is_old = version.startswith(b"2.") or metadata.get(b"writer.date.proleptic") == b"false"
    old_int96 = is_old or version.startswith(b"3.0.") or b"legacyINT96" in spark
    old_others = is_old or b"legacyDateTime" in spark
    if not (old_int96 or old_others):
        return
    is_utc = spark.get(b"timeZone") in (b"UTC", b"Etc/UTC", b"GMT")
    for column in _columns(file):
        kind = column.logical_type.type
        if old_int96 if column.physical_type == "INT96" else old_others and kind in ("DATE", "TIMESTAMP"):
            since = _GREGORIAN_SINCE if kind == "DATE" or is_utc else _ZONES_AGREE_SINCE
            if any(_has_earlier(values, since) for values in _times(file, [column.path])):
                raise HeadraceError(
                    f"the column {column.path} goes back before {since.year}, in the old calendar of Spark and Hive.",
                    "Write it again from Spark 3.2 or later, with spark.sql.parquet.datetimeRebaseModeInWrite and"
                    " int96RebaseModeInWrite set to CORRECTED.",
                )


def _has_earlier(values: pa.Array, since: datetime) -> bool:
    earliest = pc.min(values).cast(pa.timestamp("s"), safe=False)
    return bool(pc.less(earliest, pa.scalar(since, pa.timestamp("s"))).as_py())


def _columns(file: parquet.ParquetFile) -> list[Any]:
    return [file.schema.column(place) for place in range(len(file.schema))]


def _times(file: parquet.ParquetFile, paths: list[str]) -> Iterator[pa.Array]:
    for batch in file.iter_batches(max(1, 500_000 // len(paths)), columns=paths):
        for column in batch.columns:
            yield from _leaves(column)


def _leaves(values: pa.Array) -> Iterator[pa.Array]:
    """The dates and times in a column that may be nested."""
    if pa.types.is_struct(values.type):
        for field in values.flatten():
            yield from _leaves(field)
    elif pa.types.is_nested(values.type):
        yield from _leaves(values.values)
    elif pa.types.is_temporal(values.type):
        yield values


def _integers(times: pa.Array) -> Any:
    return times.view(pa.int64()).fill_null(0).to_numpy()
