"""File formats. Each is a function `read(content, options, part)` that yields rows, rejects, notes and jobs.

A format raises HeadraceError for a file that cannot be read. Its message is worded to follow the file's name.
"""

from collections.abc import Iterator
from pathlib import Path

from headrace.sources.base import Job, Piece
from headrace.sources.files.formats import delimited
from headrace.sources.files.formats.archives import unpacked
from headrace.sources.files.options import FileOptions


def read_file(path: Path, name: str, options: FileOptions, part: int) -> Iterator[Piece | Job]:
    """Read the file at `path`, which the user knows as `name`."""
    for content in unpacked(path, name):
        if options.record is not None:
            from headrace.sources.files.formats import multirecord

            yield from multirecord.read(content, options, part)
        else:
            yield from delimited.read(content, options, part)
