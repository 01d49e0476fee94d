"""JSON Lines. A number keeps all its digits, and a JSON column is nested as it is."""

import json
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from headrace.arrow.types import sql_type
from headrace.contracts.sql_types import base_type
from headrace.destinations.base import Change
from headrace.destinations.export.layout import Layout
from headrace.destinations.export.text import controls_in, joined, may_contain, spelled, write_lines

_NUMBER = r"^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$"


def write(change: Change, layout: Layout, file: IO[bytes], scratch: Path) -> None:
    write_lines(change, file, _lines)


def _lines(table: pa.Table) -> pa.Array:
    pieces: list[pa.Array | str] = []
    for field, values in zip(table.schema, table.columns, strict=True):
        key = ("," if pieces else "{") + json.dumps(field.name, ensure_ascii=False) + ":"
        pieces += [key, _json(spelled(values), base_type(sql_type(field))).fill_null("null")]
    return joined(*pieces, "}\n")


def _json(text: pa.Array, sql: str) -> pa.Array:
    match sql:
        case "boolean" | "smallint" | "integer" | "bigint":
            return text
        case "numeric" | "real" | "double precision":  # JSON has no NaN or infinity, so those are strings
            return pc.if_else(pc.match_substring_regex(text, _NUMBER), text, _strings(text))
        case "json" | "jsonb":  # valid JSON has line breaks only as whitespace between values
            return pc.replace_substring_regex(text, r"[\r\n]", " ") if may_contain(text, "\r\n") else text
        case "timestamp without time zone" | "timestamp with time zone":
            return _strings(pc.replace_substring(text, " ", "T", max_replacements=1))
    return _strings(text)


def _strings(text: pa.Array) -> pa.Array:
    for character in ("\\", '"', *controls_in(text)):
        if may_contain(text, character):
            text = pc.replace_substring(text, character, json.dumps(character)[1:-1])
    return joined('"', text, '"')
