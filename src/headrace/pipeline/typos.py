"""Typos in the attributes of a pipeline's class, which Python itself would accept."""

from difflib import get_close_matches
from typing import Any

from headrace.destinations.base import Destination
from headrace.errors import UsageError

_USUAL_MISTAKES = {
    "depends_on": "after",
    "exclude": "source = Files(..., exclude=[...])",
    "hash": "source = Files(..., hash=[...])",
    "include": "source = Files(..., include=[...])",
    "key": "into = Table(..., key=...)",
    "mode": "into = Table(..., mode=...)",
    "retry": "retries",
    "schedule": "every",
    "schema": "columns",
}


def require_known_attributes(pipeline: type[Any], base: type[Any]) -> None:
    """An attribute of the user's own is fine, unless it looks like a misspelt one of Pipeline's."""
    words = [word for word in base.__annotations__ if word not in ("adhoc", "spec")]
    for word, value in vars(pipeline).items():
        if word in words and _ends_in_a_comma(word, value):
            raise UsageError(f"`{word}` is a tuple.", "Remove the comma at the end of its line.")
        if word.startswith("_") or word in words or hasattr(base, word):
            continue
        meant = get_close_matches(word, words, n=1, cutoff=0.75) or [_USUAL_MISTAKES.get(word, "")]
        if isinstance(value, Destination) and pipeline.into is None:
            meant = ["into"]
        if meant[0]:
            raise UsageError(f"A pipeline has no `{word}`.", f"Did you mean `{meant[0]}`?")


def _ends_in_a_comma(word: str, value: object) -> bool:
    takes_a_sequence = word in ("checks", "after")
    return isinstance(value, tuple) and len(value) == 1 and (not takes_a_sequence or isinstance(value[0], list))
