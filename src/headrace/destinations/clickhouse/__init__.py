"""Tables in ClickHouse."""

from headrace.destinations.clickhouse.table import ClickHouseTable

__all__ = ["ClickHouseTable"]
