"""Telling a pipeline's own error from the errors of its held tables, which it repeats."""

import re
from collections.abc import Mapping

_AND_MORE = re.compile(r"(And [\d,]+ more\.)?")


def own_error(error: str, held: Mapping[str, str]) -> str:
    """A pipeline's `error` without those of the `held` tables, by their full names. Empty if it has no other."""
    repeated = {line for name, problem in held.items() for line in f"{name}: {problem}".strip().splitlines()}
    rest = "\n".join(line for line in error.splitlines() if line not in repeated) if held else error
    return "" if _AND_MORE.fullmatch(rest) else rest
