"""The fingerprint of a pipeline's code. When it changes, every part counts as changed."""

import ast
import sys
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, NamedTuple

from xxhash import xxh3_64_hexdigest

from headrace.contracts.functions import rowwise
from headrace.contracts.ledger import LoadState
from headrace.contracts.modes import Mode
from headrace.contracts.parts import digest
from headrace.pipeline.compiled import compiled_digest
from headrace.pipeline.spec import Spec
from headrace.settings import read_on_import, setting_digests
from headrace.system.process import is_own_process

FORMAT = 2
"""Raised whenever the engine gives other rows for the same input."""
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


class _InMemory(NamedTuple):
    """Digests of a pipeline's code as it is in this process."""

    of_project: str
    """Of that which the project's files define."""
    of_rest: str


_runs: dict[str, tuple[_InMemory, _InMemory, _InMemory]] = {}
"""By the digest of a pipeline's files: its code at its first run, and before and after its latest."""
_as_imported: dict[Path, tuple[object, bytes]] = {}
"""For each file, the import of it that is in use, and its text at that time."""


@contextmanager
def code_fingerprint(spec: Spec, mode: Mode, root: Path) -> Iterator[str]:
    """The block is the run. Code counts by its files, and as it is in memory where it may differ from them."""
    declared = (spec.source.fingerprint(), mode.name, repr(spec.columns), spec.into.fingerprint())
    if not spec.code:
        yield digest(FORMAT, spec.owner, declared)
        return
    modules = own_modules(spec, root)
    trees = sorted({path: _parsed(text).digest for path, text in modules.values()}.values())
    constants = {name for module in modules for name in read_on_import[module]} if spec.functions else ()
    of_files = digest(
        FORMAT, spec.owner, declared, trees, [each.name for each in spec.checks], setting_digests(constants)
    )
    key, now = digest(root, of_files), _in_memory(spec, modules)
    first, before, after = _runs.get(key, (now, now, now))
    if now != after:  # what a function changes while it runs, such as a cache, does not count
        before = now
    try:
        yield digest(of_files, before.of_rest, before.of_project != first.of_project and before.of_project)
    finally:
        if not _runs_once():
            _runs[key] = first, before, _in_memory(spec, modules)


def _in_memory(spec: Spec, modules: Container[str]) -> _InMemory:
    """The data of a source or a destination does not count: the one shows in its parts, and the other is a result."""
    making_rows = [*spec.functions, *(spec.source_functions if spec.source.runs_user_code else ())]
    groups = (making_rows, True), (spec.code, False)
    of_project = [] if _runs_once() else [compiled_digest(code, with_data=data) for code, data in groups]
    rest = [compiled_digest((_not_in(modules, each) for each in code), with_data=data) for code, data in groups]
    return _InMemory(digest(of_project), digest(rest))


def _not_in(modules: Container[str], code: Any) -> object:
    """What these modules' text does not tell of a function or a declaration."""
    if isinstance(code, rowwise):
        return "rowwise", _not_in(modules, code.__wrapped__)  # type: ignore[attr-defined]
    if isinstance(code, partial):
        return _not_in(modules, code.func), code.args, *code.keywords.items()
    return None if getattr(code, "__module__", None) in modules else code


def _runs_once() -> bool:
    return is_own_process() and not sys.flags.interactive


def note_imports(spec: Spec, root: Callable[[], Path]) -> None:
    """Call it as a pipeline is declared. A long-lived program goes on with these modules when their files change."""
    if spec.code and not _runs_once():
        own_modules(spec, root())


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
            modules[name] = (path, _text(name, path))
            names += _imports(modules[name][1], name if path.name == "__init__.py" else name.rpartition(".")[0])
    return modules


def _text(name: str, path: Path) -> bytes:
    """The text of the code that will run. For an imported module, that may not be what its file has now."""
    if not (module := sys.modules.get(name)):
        return path.read_bytes()
    imported = module.__spec__ or module  # a reload gives it a new spec
    if path not in _as_imported or _as_imported[path][0] is not imported:
        _as_imported[path] = imported, path.read_bytes()
    return _as_imported[path][1]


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
    """Of its syntax tree, without docstrings unless it reads them. Comments and layout do not count."""
    imports: list[ast.Import | ast.ImportFrom]


@lru_cache(maxsize=256)
def _parsed(source: bytes) -> _Parsed:
    try:
        tree = ast.parse(source)
    except SyntaxError:  # it is reported when the module is imported
        return _Parsed(xxh3_64_hexdigest(source), [])
    imports, uses_docstrings = [], b"__doc__" in source or b"getdoc" in source
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            imports.append(node)
        elif isinstance(node, _DOCUMENTED) and not uses_docstrings and ast.get_docstring(node, clean=False):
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
