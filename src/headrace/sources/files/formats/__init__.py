"""File formats. Each is a module or a package with `read(content, options, part)`, and a line in `recognise`.

`read` yields rows, rejects, notes, jobs and a Description. It raises HeadraceError for a file that cannot be read,
with a message that is worded to follow the file's name.
"""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path

from headrace.contracts.parts import Reject
from headrace.contracts.streams import Deferred, Note, PartValues, Piece, Unreadable, Values
from headrace.errors import HeadraceError
from headrace.sources.files.formats.archives import unpacked
from headrace.sources.files.formats.content import Description
from headrace.sources.files.formats.recognise import format_of
from headrace.sources.files.options import FileOptions
from headrace.sources.files.partitions import partition_values

_TASK_OUTPUT = re.compile(r"(?:^|/)part-(?:[mr]-)?\d{5}(?:[-.][^/]*)?$")
"""Spark and Hadoop give a file this name once it is complete, so an empty one is a task with no rows."""


def read_file(
    path: Path,
    name: str,
    options: FileOptions,
    part: int,
    size: int | None = None,
    *,
    may_pause: bool = False,
    values: Values | None = None,
) -> Iterator[Piece | Deferred | Description]:
    """Read the first `size` bytes, or all, of the file that the user knows as `name`. Every message names it.

    `values` are the partition values of the file's path, already yielded by the caller. An archive's folders add more.
    """
    member = ""
    outer = given = values or {}
    try:
        for content in unpacked(path, name, options.member, size, may_pause=may_pause):
            member = content.member
            if not content.start and _TASK_OUTPUT.search(member or name):
                continue
            inner = partition_values(content.name) if {"zip", "tar"}.intersection(content.packings) else {}
            if (both := {**outer, **inner}) != given:
                yield PartValues(part, given := both)
            yield Description({"packed_in": list(content.packings)})
            yield from (Note(f"{name}: {note}") for note in content.notes)
            for item in import_module(f"{__name__}.{format_of(content, options)}").read(content, options, part):
                if callable(item):
                    yield partial(_run, item, name, member, part)
                else:
                    yield item if isinstance(item, Description) else _placed(item, name, member)
            if content.is_growing():
                yield Note(f"{name}: it is still being written. The next run reads the rest.")
    except HeadraceError as error:
        yield _placed(Unreadable(part, error), name, member)


def _run(job: Deferred, name: str, member: str, part: int) -> Iterable[Piece]:
    try:
        return [_placed(piece, name, member) for piece in job()]
    except HeadraceError as error:
        return [_placed(Unreadable(part, error), name, member)]


def _placed(piece: Piece, name: str, member: str) -> Piece:
    place = f"{name}, {member}" if member else name
    match piece:
        case Note(text):
            return Note(f"{place}: {text}")
        case Unreadable(part, error):
            return Unreadable(part, error.at(place))
        case Reject(reason=reason) if member:
            return piece._replace(reason=f"{reason} (in {member})")
    return piece
