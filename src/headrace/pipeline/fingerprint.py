"""The fingerprint of a pipeline's code. When it changes, every part counts as changed."""

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import resolve_name
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from headrace.contracts.parts import Mode, digest
from headrace.pipeline.spec import Spec
from headrace.settings import read_on_import, setting_digests
from headrace.warehouse.ledger import LoadState

FORMAT = 2
"""Raised whenever the engine gives other rows for the same input."""


def code_fingerprint(spec: Spec, mode: Mode, root: Path) -> str:
    declared = (spec.source.fingerprint(), mode, repr(spec.columns), spec.into.fingerprint())
    modules = own_modules(spec, root)
    hashes = {path: xxh3_64_hexdigest(text) for path, text in modules.values()}
    constants = {name for module in modules for name in read_on_import[module]} if spec.functions else ()
    return digest(FORMAT, spec.owner, declared, sorted(hashes.values()), setting_digests(constants))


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


def _imports(source: bytes, package: str) -> Iterator[str]:
    with suppress(SyntaxError, ImportError):  # the user hears of these when the module runs
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield module
                yield from (f"{module}.{alias.name}" for alias in node.names if alias.name != "*")
