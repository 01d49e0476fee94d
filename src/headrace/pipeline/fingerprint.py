"""The fingerprint of a pipeline's code. When it changes, every part counts as changed."""

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.util import resolve_name
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_64_hexdigest

from headrace.contracts.ledger import LoadState
from headrace.contracts.modes import Mode
from headrace.contracts.parts import digest
from headrace.pipeline.compiled import compiled_form
from headrace.pipeline.spec import Spec
from headrace.settings import read_on_import, setting_digests

FORMAT = 2
"""Raised whenever the engine gives other rows for the same input."""


def code_fingerprint(spec: Spec, mode: Mode, root: Path) -> str:
    declared = (spec.source.fingerprint(), mode.name, repr(spec.columns), spec.into.fingerprint())
    if not spec.code:
        return digest(FORMAT, spec.owner, declared)
    modules = own_modules(spec, root)
    trees = sorted({path: _parsed(text).digest for path, text in modules.values()}.values())
    elsewhere = [compiled_form(each) for each in spec.code if getattr(each, "__module__", None) not in modules]
    constants = {name for module in modules for name in read_on_import[module]} if spec.functions else ()
    return digest(FORMAT, spec.owner, declared, trees, elsewhere, setting_digests(constants))


def settings_version(memory: LoadState) -> str:
    """It changes when a setting that the functions have read gets a new value, and not when they first read one."""
    now = setting_digests(memory.settings)
    return memory.settings_version if now == memory.settings else digest(memory.settings_version, now)


def own_modules(spec: Spec, root: Path) -> dict[str, tuple[Path, bytes]]:
    """The project's modules that declare the pipeline, and those that they import, directly or not, with their text."""
    modules: dict[str, tuple[Path, bytes]] = {}
    names = list(spec.modules)
    while names:
        name = names.pop()
        if name not in modules and (path := _own_file(name, root)):
            modules[name] = (path, path.read_bytes())
            names += _imports(modules[name][1], name if path.name == "__init__.py" else name.rpartition(".")[0])
    return modules


def _own_file(name: str, root: Path) -> Path | None:
    if name.partition(".")[0] in ("", "headrace"):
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


class _Parsed(NamedTuple):
    digest: str
    """Of its syntax tree, without docstrings. Comments and layout do not count."""
    imports: list[ast.Import | ast.ImportFrom]


@lru_cache(maxsize=256)
def _parsed(source: bytes) -> _Parsed:
    try:
        tree = ast.parse(source)
    except SyntaxError:  # the user hears of it when the module runs
        return _Parsed(xxh3_64_hexdigest(source), [])
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            imports.append(node)
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node, clean=False):
            del node.body[0]
    return _Parsed(xxh3_64_hexdigest(ast.dump(tree).encode()), imports)


def _imports(source: bytes, package: str) -> Iterator[str]:
    for node in _parsed(source).imports:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
            continue
        with suppress(ImportError):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield module
            yield from (f"{module}.{alias.name}" for alias in node.names if alias.name != "*")
