"""The script that small teams start with.

python with_pandas.py file|table INPUT
"""

import os
import sys

import pandas as pd


def url(setting):
    return os.environ[setting].replace("postgresql:", "postgresql+psycopg2:", 1)


kind, place = sys.argv[1:]
rows = pd.read_csv(place) if kind == "file" else pd.read_sql_table(place, url("SOURCE_URL"))
rows.to_sql("loaded", url("WAREHOUSE_URL"), if_exists="replace", index=False, chunksize=50_000)
