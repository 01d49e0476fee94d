"""The fingerprint of a pipeline's code. When it changes, every part counts as changed."""

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import resolve_name
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from headrace.basics.parts import Mode, digest
from headrace.graph.spec import Spec

FORMAT = 1
"""Raised whenever the engine gives other rows for the same input."""


def code_fingerprint(spec: Spec, mode: Mode, root: Path) -> str:
    declared = (spec.source.fingerprint(), mode, repr(spec.columns), spec.into.fingerprint())
    return digest(FORMAT, spec.owner, declared, sorted(_sources(list(spec.modules), root)))


def _sources(names: list[str], root: Path) -> Iterator[str]:
    """A hash of each of these modules that is the project's own, and of those that they import, directly or not."""
    seen = set()
    while names:
        name = names.pop()
        path = _own_file(name, root)
        if path and path not in seen:
            seen.add(path)
            text = path.read_bytes()
            package = name if path.name == "__init__.py" else name.rpartition(".")[0]
            names += _imports(text, package)
            yield xxh3_64_hexdigest(text)


def _own_file(name: str, root: Path) -> Path | None:
    if name.partition(".")[0] == "headrace":
        return None
    loaded = getattr(sys.modules.get(name), "__file__", None)
    stem = root.joinpath(*name.split("."))  # one that is imported inside a function is not loaded yet
    for path in [Path(loaded).resolve()] if loaded else [stem.with_suffix(".py"), stem / "__init__.py"]:
        is_installed = "site-packages" in path.parts or path.is_relative_to(sys.base_prefix + "/lib")
        if (
            path.suffix == ".py"
            and (path.is_relative_to(root) or name == "__main__")
            and not is_installed
            and path.is_file()
        ):
            return path
    return None


def _imports(source: bytes, package: str) -> Iterator[str]:
    with suppress(SyntaxError, ImportError):  # the user hears of these when the module runs
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield module
                yield from (f"{module}.{alias.name}" for alias in node.names if alias.name != "*")
