"""Applying `exclude`, `include` and `hash` to values: to a column, to the keys in its JSON, and to a rejected row."""

import json
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from functools import partial
from typing import Any

import pyarrow as pa

from headrace.arrow.batches import flat
from headrace.arrow.hashing import Hasher, OnceHasher
from headrace.arrow.types import tag, tagged
from headrace.arrow.values import to_json
from headrace.contracts.column_rules import ColumnRules, Rule, hash_key
from headrace.contracts.sql_types import base_type

_parse = json.JSONDecoder(parse_float=Decimal, parse_int=Decimal).decode


def _is_json(field: pa.Field) -> bool:
    return base_type(tag(field, "sql")) == "jsonb"


def masked_field(field: pa.Field, rule: Rule) -> pa.Field:
    """A hashed column is plain text, so no type is inferred for it."""
    if rule.is_hashed:
        return pa.field(field.name, pa.string())
    return (
        field.with_metadata({key: value for key, value in field.metadata.items() if key != b"hashed"})
        if _hashed_paths(field)
        else field
    )


def saved_field(field: pa.Field, rule: Rule) -> pa.Field:
    """As `masked_field`, for values that will be masked again. Its tag keeps them from being hashed twice."""
    paths = sorted(rule.hashed_paths.union(_hashed_paths(field)))
    return tagged(masked_field(field, rule), hashed=json.dumps(paths)) if paths else field


def _hashed_paths(field: pa.Field) -> list[str]:
    return list(json.loads(tag(field, "hashed") or "[]"))


class Masking:
    def __init__(self, rules: ColumnRules, *, keeps_keys: bool = False, keeps_digests: bool = False) -> None:
        """With `keeps_keys`, a dropped key that a rule names stays as null, so that the name can be checked later."""
        self.rule = Rule.of(rules)
        self._hasher = (OnceHasher if keeps_digests else Hasher)(hash_key() if rules.hash else b"")
        self._keeps_keys = keeps_keys
        self.met: set[str] = set()
        """The names of the nested keys that have turned up, or that can only be in a value which is masked whole."""

    def rule_for(self, field: pa.Field, labels: Iterable[str]) -> Rule:
        """`labels` are all that the column may be called."""
        done = _hashed_paths(field)
        may_nest = _is_json(field) or pa.types.is_null(field.type) or bool(done)
        rule = self.rule.at(labels, may_nest=may_nest)
        if may_nest and not rule.is_plain:
            self.met.update(name.text for name in rule.names if name.rest)
        return rule.after_hashing(done) if done else rule

    def values(self, field: pa.Field, values: pa.Array | pa.ChunkedArray, rule: Rule) -> pa.Array | pa.ChunkedArray:
        """Of a column that is not dropped. They fit `masked_field`."""
        if rule.was_hashed:
            return values
        if rule.is_hashed and _is_json(field):
            return _mapped(values, lambda text: self._hasher.value(_parse(text)))
        if rule.is_hashed:
            return self._hasher.column(field, flat(values))
        if rule.has_rules_inside and pa.types.is_string(field.type):
            return _mapped(values, partial(self._json, rule))
        return values

    def _json(self, rule: Rule, text: str) -> str | None:
        """A column of text may hold JSON too."""
        if not text.lstrip().startswith(("{", "[")):
            return text if rule.is_included else None
        try:
            value = _parse(text)
        except (ValueError, RecursionError):
            return text if rule.is_included else None
        masked = self._masked(value, rule, self._hasher.value)
        return text if masked == value else to_json(masked).encode(errors="backslashreplace").decode()

    def rejected(self, row: Mapping[str, Any]) -> Any:
        """The row without the values that are dropped or hashed."""
        return self._masked(dict(row), self.rule, None)

    def _masked(self, value: Any, rule: Rule, hashed: Callable[[Any], str | None] | None) -> Any:
        if not rule.has_rules_inside:
            return value
        if isinstance(value, list):
            return [self._masked(item, rule, hashed) for item in value]
        if not isinstance(value, dict):
            return value if rule.is_included else None
        kept = {}
        for key, item in value.items():
            inner = rule.at((str(key),), may_nest=item is None or isinstance(item, dict | list))
            if inner.names and hashed:
                self.met.update(name.text for name in inner.names if not (name.rest and inner.is_plain))
            if inner.is_plain:
                kept[key] = self._masked(item, inner, hashed)
            elif inner.is_hashed and hashed:
                kept[key] = item if inner.was_hashed else hashed(item)
            elif inner.names and self._keeps_keys:
                kept[key] = None
        return kept


def _mapped(texts: pa.Array | pa.ChunkedArray, change: Callable[[str], str | None]) -> pa.Array:
    encoded = flat(texts).dictionary_encode()
    return pa.array(list(map(change, encoded.dictionary.to_pylist())), pa.string()).take(encoded.indices)
