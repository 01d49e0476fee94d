"""dlt with its fastest settings: Arrow in, and Parquet through ADBC out.

python with_dlt.py file|folder|table|cursor|database|database-cursor INPUT [AMOUNT_COLUMN LABEL_COLUMN]
"""

import os
import sys

os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"

import dlt
import pyarrow as pa
from pyarrow import csv

kind, place, *work_columns = sys.argv[1:]
QUOTED_LINE_ENDS = csv.ParseOptions(newlines_in_values="products" in place)


def worked(batch):
    """Declared types, a check and a pandas transform, a batch at a time."""
    import pandas as pd
    from work import enrich, is_sound

    rows = batch.to_pandas(types_mapper=pd.ArrowDtype).astype({work_columns[0]: pd.ArrowDtype(pa.decimal128(12, 2))})
    rows = enrich(rows[is_sound(rows, work_columns[0]).fillna(True)], *work_columns)
    return pa.Table.from_pandas(rows, preserve_index=False)


def from_file():
    types = {f"spill_{number}": pa.string() for number in range(1, 6)} | {"ean": pa.string()}
    if work_columns:
        types[work_columns[0]] = pa.decimal128(12, 2)
    reader = csv.open_csv(
        place, csv.ReadOptions(block_size=16 << 20), QUOTED_LINE_ENDS, csv.ConvertOptions(column_types=types)
    )
    return dlt.resource(iter(reader), name="loaded", write_disposition="replace")


def from_folder():
    from dlt.sources.filesystem import filesystem

    @dlt.transformer(name="loaded")
    def parse(items):
        for item in items:
            as_text = {name: pa.string() for name in csv.open_csv(item.local_file_path).schema.names}
            yield csv.read_csv(item.local_file_path, convert_options=csv.ConvertOptions(column_types=as_text))

    return filesystem(place, "*.csv", incremental=dlt.sources.incremental("modification_date")) | parse


def fastest_reading():
    url = os.environ["SOURCE_URL"]
    return {
        "credentials": url.replace("postgresql:", "postgresql+psycopg2:", 1),
        "chunk_size": 100_000,
        "backend": "connectorx",
        "backend_kwargs": {"conn": url, "return_type": "arrow_stream"},
    }


def cursor_or_reload():
    if kind.endswith("cursor"):
        return {"incremental": dlt.sources.incremental("id")}
    return {"write_disposition": "replace"}


def from_table():
    from dlt.sources.sql_database import sql_table

    table = sql_table(table=place, **fastest_reading(), **cursor_or_reload())
    table.apply_hints(table_name="loaded")
    return table


def arrays_as_json(query, table):
    """dlt makes a JSON column of an array, and then cannot load Arrow's lists into it."""
    from sqlalchemy import ARRAY, func

    columns = [func.to_json(each).label(each.name) if isinstance(each.type, ARRAY) else each for each in table.columns]
    return query.with_only_columns(*columns)


def from_database():
    from dlt.sources.sql_database import sql_database

    database = sql_database(schema=place, query_adapter_callback=arrays_as_json, **fastest_reading())
    for table in database.resources.values():
        table.apply_hints(**cursor_or_reload())
    return database.parallelize()


readers = {"file": from_file, "folder": from_folder, "table": from_table, "cursor": from_table}
resource = readers.get(kind, from_database)()
if work_columns:
    resource.add_map(worked)
warehouse = dlt.destinations.postgres(os.environ["WAREHOUSE_URL"])
dlt.pipeline("benchmark", pipelines_dir="state", destination=warehouse, dataset_name="dlt").run(
    resource, loader_file_format="parquet"
)
