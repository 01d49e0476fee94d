"""Reading files with no warehouse."""

import ast
import re
import shlex
from dataclasses import dataclass, field, fields

from headrace import Files
from headrace.cli.inspection import inspect_files
from headrace.contracts.streams import Note, Rows, Unreadable
from headrace.sources.files.formats import read_file
from headrace.sources.files.formats.content import Description
from headrace.sources.files.options import FileOptions


def save(folder, content, name="f.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def typed(folder, content, name="f.csv", **options):
    """What a load would give: each column's type and values as text, and the whole Inspection."""
    found = inspect_files(Files(save(folder, content, name), **options), 100)
    assert not found.problems
    columns = {
        each["name"]: (each["type"], [row.get(each["name"]) for row in found.first_rows]) for each in found.columns
    }
    return columns, found


@dataclass
class Raw:
    """What a format gives, before any column is typed."""

    headers: list = field(default_factory=list)
    rows: list = field(default_factory=list)
    lines: list = field(default_factory=list)
    rejects: dict = field(default_factory=dict)
    notes: str = ""
    error: str = ""

    @classmethod
    def of(cls, path, **options):
        raw = cls()
        for item in read_file(path, path.name, FileOptions(**options), 1):
            for piece in item() if callable(item) else [item]:
                raw._add(piece)
        return raw

    def _add(self, piece):
        if isinstance(piece, Rows):
            self.headers = piece.data.column_names
            self.rows += zip(*(column.to_pylist() for column in piece.data.columns), strict=True)
            self.lines += piece.lines.to_pylist()
        elif isinstance(piece, Note):
            self.notes += piece.text
        elif isinstance(piece, Unreadable):
            self.error = self.error or str(piece.error)
        elif not isinstance(piece, Description):
            self.rejects[piece.line] = piece.reason


def raw(folder, content, name="f.csv", **options):
    return Raw.of(save(folder, content, name), **options)


_LITERAL = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\d+|True|False"""
_OPTION = re.compile(
    rf"\b({'|'.join(option.name for option in fields(FileOptions))})=({_LITERAL}|\[(?:{_LITERAL}|, ?)*\])"
)


def suggested(message):
    """Each option that a message or a note suggests, in order, as (name, value)."""
    return [(name, ast.literal_eval(value)) for name, value in _OPTION.findall(str(message))]


def pasted(message):
    """The options that a message or a note suggests, as keywords. Of several values for one option, the first."""
    options = dict(reversed(suggested(message)))
    assert options, f"No option to paste in: {message}"
    return options


def pasted_flags(message):
    """The arguments in the message's first `(--flag value)`, as a shell would pass them."""
    flags = re.search(r"""\((--(?:"[^"]*"|'[^']*'|[^)])*)\)""", str(message))
    assert flags, f"No flag to paste in: {message}"
    return shlex.split(flags[1])
