"""The declaration of a file source."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from headrace.contracts.context import Context
from headrace.contracts.modes import ModeName
from headrace.contracts.streams import Reader
from headrace.errors import UsageError, require_choice
from headrace.settings import Setting
from headrace.sources.base import Source
from headrace.sources.files.options import FileOptions
from headrace.sources.files.reader import FileReader
from headrace.sources.files.stores import names_many, open_store
from headrace.sources.samples import resolve

Place = str | os.PathLike[str]


@dataclass(frozen=True)
class Files(FileOptions, Source):
    """One file, a glob, a list of these, an http(s) URL or an s3 URL: `Files("inbox/orders-*.csv")`.

    A relative path starts at the project's folder. In `append`, `identity` says what new content under an old name
    means: with "name" it replaces that file's rows, and with "content" it adds to them. Left out, new content that
    would remove rows is held back.
    """

    path: Place | Sequence[Place] | Setting = field(repr=False)
    _: KW_ONLY
    identity: Literal["name", "content"] | None = field(default=None, repr=False)
    exclude: str | Sequence[str] = ()
    include: str | Sequence[str] = field(default=(), repr=False)
    hash: str | Sequence[str] = field(default=(), repr=False)

    runs_user_code = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.path, Setting) and not _paths(self.path):
            raise UsageError(f"Files cannot read {self.path!r}.", "Give it a path, a glob, a URL or a Setting.")
        if self.identity is not None:
            require_choice("identity", self.identity, ["name", "content"])
        self._freeze_column_rules()

    def default_mode(self) -> ModeName:
        path = self.path
        if isinstance(path, Setting):
            path = path.get() if path.is_set else path.sample or ""
        return "append" if self.identity == "content" or names_many(_paths(path)) else "mirror"

    def has_settled_mode(self) -> bool:
        return not isinstance(self.path, Setting)

    def open(self, context: Context) -> Reader:
        path, sample_for = resolve(self.path) if isinstance(self.path, Setting) else (self.path, "")
        return FileReader(open_store(_paths(path), context), self, self.identity, context, sample_for)


def _paths(value: object) -> list[str]:
    """`value` as a list of paths. Empty unless it is a path or a list of them."""
    paths: Sequence[Any] = value if isinstance(value, list | tuple) else [value]
    return list(map(os.fspath, paths)) if all(path and isinstance(path, str | os.PathLike) for path in paths) else []
