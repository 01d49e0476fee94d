"""Which of a source's columns are read, and which are hashed."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from hashlib import pbkdf2_hmac
from typing import NamedTuple

from headrace.contracts.names import compared_as
from headrace.errors import UsageError

HASH_KEY = "HASH_KEY"


class ColumnRules(NamedTuple):
    """A source's options of these names."""

    exclude: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    """If there are any, no other column is read."""
    hash: tuple[str, ...] = ()

    @property
    def options(self) -> list[str]:
        """The names of the options that are in use."""
        return [option for option, names in self._asdict().items() if names]

    @property
    def names(self) -> "list[Name]":
        return [Name(option, name, name) for option, names in self._asdict().items() for name in names]

    def fingerprint(self) -> str:
        """Of `include`, `hash` and the key. Empty without them."""
        return repr((self.include, self.hash, self.hash and key_digest())) if self.include or self.hash else ""


def hash_key() -> bytes:
    """Not read as a `Setting`, of which a quick digest may be stored."""
    if not (key := os.environ.get(HASH_KEY)):
        raise UsageError(
            f"{HASH_KEY} is not set, and `hash` needs it.",
            "Set it in .env or in the environment to long random text, such as `openssl rand -hex 32` prints.",
        )
    return os.fsencode(key)


def key_digest() -> str:
    """What may be stored in place of the key: it is slow to compute, so as to resist guessing. Empty if it is unset."""
    return _slow_digest(hash_key()) if os.environ.get(HASH_KEY) else ""


@lru_cache(maxsize=1)
def _slow_digest(key: bytes) -> str:
    return pbkdf2_hmac("sha256", key, b"headrace HASH_KEY", 200_000, 16).hex()


class Name(NamedTuple):
    """A name in one of the options, partly followed: at the column `customer`, the rest of `customer.email` is
    `email`.
    """

    option: str
    text: str
    rest: str
    is_done: bool = False
    """For `hash`: the value is a digest already."""


class Rule:
    """What becomes of a value: a row, a column in it, or a key in that column's JSON.

    >>> rule = Rule.of(ColumnRules(hash=("customer.email",)))
    >>> rule.at(["Customer"]).is_hashed, rule.at(["Customer"]).at(["email"]).is_hashed
    (False, True)
    """

    def __init__(self, names: Sequence[Name], *, is_included: bool) -> None:
        """`names` lead to this value or into it. `is_included` says that what holds it is read in full."""
        self.names = names
        own = {name.option for name in names if not name.rest}
        self.is_included = is_included or "include" in own
        """Otherwise, only the keys that `include` names are read."""
        self.is_excluded = "exclude" in own
        self.is_dropped = self.is_excluded or not (self.is_included or any(name.option == "include" for name in names))
        self.is_hashed = "hash" in own and not self.is_dropped
        self.was_hashed = any(name.is_done and not name.rest for name in names)
        self.is_plain = not (self.is_dropped or self.is_hashed)
        """Whether it keeps its value, apart from any keys that have rules of their own."""
        self._by_key: defaultdict[str, list[Name]] = defaultdict(list)
        for name in (name for name in names if name.rest):
            words = name.rest.split(".")
            for cut in range(1, len(words) + 1):  # a key may have dots of its own
                self._by_key[compared_as(".".join(words[:cut]))].append(name._replace(rest=".".join(words[cut:])))
        self.has_rules_inside = bool(self._by_key)
        self._inner: dict[tuple[object, ...], Rule] = {}

    @classmethod
    def of(cls, rules: ColumnRules) -> "Rule":
        """The rule for a row."""
        return cls(rules.names, is_included=not rules.include)

    def at(self, labels: Iterable[str], *, may_nest: bool = True) -> "Rule":
        """The rule for the column or key with these labels. Unless it `may_nest`, no key can be included from it."""
        keys = [key for key in map(compared_as, labels) if key in self._by_key]
        if (rule := self._inner.get(asked := (may_nest, *keys))) is None:
            names = dict.fromkeys(name for key in keys for name in self._by_key[key])
            fitting = [name for name in names if may_nest or not (name.rest and name.option == "include")]
            rule = self._inner[asked] = Rule(fitting, is_included=self.is_included)
        return rule

    @property
    def hashed_paths(self) -> set[str]:
        """Where in this value it hashes. The empty path is the whole value."""
        return {""} if self.is_hashed else {_path(name) for name in self.names if name.option == "hash"}

    def after_hashing(self, paths: Collection[str]) -> "Rule":
        """The rule for a value in which these `hashed_paths` have their digests."""
        names = [name._replace(is_done=name.option == "hash" and _path(name) in paths) for name in self.names]
        return Rule(names, is_included=self.is_included)


def _path(name: Name) -> str:
    return ".".join(map(compared_as, name.rest.split(".")))
