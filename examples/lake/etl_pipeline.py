"""Load the new CSV files of a bucket into two ClickHouse tables."""

import headrace
from headrace import ClickHouseTable, Files, Pipeline, Setting

LAKE = Setting("LAKE_URL", sample="data/sample")


class Abc(Pipeline):
    source = Files(LAKE / "**/*ABC.csv")
    into = ClickHouseTable("abc")


class Xyz(Pipeline):
    source = Files(LAKE / "**/*XYZ.csv")
    into = ClickHouseTable("xyz")


if __name__ == "__main__":
    headrace.main()
