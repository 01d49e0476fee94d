"""The declaration of a file source."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal

from headrace.basics.declarations import as_names
from headrace.basics.errors import UsageError, require_choice
from headrace.basics.parts import Mode
from headrace.basics.settings import Setting
from headrace.sources.base import Reader, Source, resolve
from headrace.sources.files.options import FileOptions
from headrace.sources.files.reader import FileReader
from headrace.sources.files.stores import names_many, open_store
from headrace.warehouse.context import Context
from headrace.warehouse.ledger import Ledger


@dataclass(frozen=True)
class Files(FileOptions, Source):
    """One file, a glob, an http(s) URL or an s3 URL: `Files("inbox/orders-*.csv")`.

    A relative path starts at the project's folder. In `append`, `identity` says what new content under an old name
    means: with "name" it replaces that file's rows, and with "content" it adds to them. Left out, new content that
    would remove rows is held back.
    """

    path: str | os.PathLike[str] | Setting = field(repr=False)
    _: KW_ONLY
    identity: Literal["name", "content"] | None = field(default=None, repr=False)
    exclude: str | Sequence[str] = ()

    is_files = True
    runs_user_code = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.path, str | os.PathLike | Setting):
            raise UsageError(f"Files cannot read {self.path!r}.", "Give it a path, a glob, a URL or a Setting.")
        if self.identity is not None:
            require_choice("identity", self.identity, ["name", "content"])
        object.__setattr__(self, "exclude", as_names(self.exclude))

    def default_mode(self) -> Mode:
        path = self.path
        if isinstance(path, Setting):
            path = path.get() if path.is_set else path.sample or ""
        return "append" if self.identity == "content" or names_many(os.fspath(path)) else "mirror"

    def has_settled_mode(self) -> bool:
        return not isinstance(self.path, Setting)

    def open(self, context: Context, ledger: Ledger) -> Reader:
        path, is_sample = resolve(self.path if isinstance(self.path, Setting) else os.fspath(self.path), ledger)
        reader = FileReader(open_store(path, context), self, self.identity, context, ledger)
        reader.is_sample = is_sample
        return reader
