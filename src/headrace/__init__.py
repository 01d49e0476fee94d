"""Headrace keeps a PostgreSQL warehouse true to files, databases and websites."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headrace.cli import main as main
    from headrace.clients.user_session import session as session
    from headrace.contracts.functions import rowwise as rowwise
    from headrace.destinations.base import Change as Change
    from headrace.destinations.base import Destination as Destination
    from headrace.destinations.clickhouse import ClickHouseTable as ClickHouseTable
    from headrace.destinations.export import Export as Export
    from headrace.destinations.postgres import Schema as Schema
    from headrace.destinations.postgres import Table as Table
    from headrace.errors import HeadraceError as HeadraceError
    from headrace.errors import TransientError as TransientError
    from headrace.graph.api import run as run
    from headrace.graph.forceable import ForceableTask as ForceableTask
    from headrace.graph.pipeline import Pipeline as Pipeline
    from headrace.graph.preview import preview as preview
    from headrace.quality.checks import check as check
    from headrace.quality.columns import Boolean as Boolean
    from headrace.quality.columns import Date as Date
    from headrace.quality.columns import Integer as Integer
    from headrace.quality.columns import Json as Json
    from headrace.quality.columns import Money as Money
    from headrace.quality.columns import Number as Number
    from headrace.quality.columns import Percent as Percent
    from headrace.quality.columns import Text as Text
    from headrace.quality.columns import Timestamp as Timestamp
    from headrace.settings import Setting as Setting
    from headrace.sources.base import Source as Source
    from headrace.sources.database import Database as Database
    from headrace.sources.files import Files as Files
    from headrace.sources.records import Records as Records
    from headrace.sources.website import Website as Website

__version__ = "0.1.0"

# Names are imported on first use, so that `--help` and an idle run pay only for what they need.
_HOMES = {
    "Boolean": "quality.columns",
    "Change": "destinations.base",
    "ClickHouseTable": "destinations.clickhouse",
    "Database": "sources.database",
    "Date": "quality.columns",
    "Destination": "destinations.base",
    "Export": "destinations.export",
    "Files": "sources.files",
    "ForceableTask": "graph.forceable",
    "HeadraceError": "errors",
    "Integer": "quality.columns",
    "Json": "quality.columns",
    "Money": "quality.columns",
    "Number": "quality.columns",
    "Percent": "quality.columns",
    "Pipeline": "graph.pipeline",
    "Records": "sources.records",
    "Schema": "destinations.postgres",
    "Setting": "settings",
    "Source": "sources.base",
    "Table": "destinations.postgres",
    "Text": "quality.columns",
    "Timestamp": "quality.columns",
    "TransientError": "errors",
    "Website": "sources.website",
    "check": "quality.checks",
    "main": "cli",
    "preview": "graph.preview",
    "rowwise": "contracts.functions",
    "run": "graph.api",
    "session": "clients.user_session",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'headrace' has no attribute {name!r}", name=name)
        return getattr(import_module(f"headrace.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return list(__all__)
