"""Where in a JSON file its rows are: on its lines, in a list, or somewhere in an object."""

import re
from collections.abc import Iterator
from itertools import chain

from headrace.contracts.streams import Note, Piece, Rows
from headrace.sources.files.formats.content import Content, Description, empty
from headrace.sources.files.formats.json.lists import Findings, named_rows
from headrace.sources.files.formats.json.objects import LIST_OF_LISTS, Wrapper
from headrace.sources.files.formats.json.rows import batches
from headrace.sources.files.formats.json.scanner import Scanner, not_json
from headrace.sources.files.formats.spool import spool_file
from headrace.sources.files.formats.text import decoded, utf8_chunks
from headrace.sources.files.options import FileOptions

_LINES = re.compile(r"\{[^\r\n]*+[\r\n]\s*\{[^\r\n]*\},?[ \t]*(?:[\r\n]|$)|\{[^\r\n]*\}[ \t]*[\r\n]\s*[^\s,\]}]")
_OPENS_LIST = re.compile(r"[^\r\n]*[\[:]\s*[\r\n]|[^\r\n]*[^}],[ \t]*[\r\n]")
_OBJECT_FOLLOWS = re.compile(r"[\r\n]\}\s*\{")
_LIST_LINES = re.compile(r"\[\s*+[^\[{\]][^\r\n]*\][ \t]*[\r\n]\s*\[")


def read(content: Content, options: FileOptions, part: int) -> Iterator[Piece | Description]:
    scanner = Scanner(decoded(utf8_chunks(content, options.encoding)), may_pause=content.may_pause)
    start, findings = scanner.ahead(), Findings()
    if not start:
        raise empty()
    spans_lines = start.startswith("[") or re.match(r"\{\s*[\r\n]", start)
    are_list_lines = _LIST_LINES.match(start)
    is_lines = are_list_lines or (
        not spans_lines
        and (content.suffix in ("jsonl", "ndjson") or (_LINES.match(start) and not _OPENS_LIST.match(start)))
    )
    yield Description({"format": "JSON Lines" if is_lines else "JSON"})
    with spool_file() as file:
        if is_lines:
            values = scanner.lines()
        elif start.startswith("{") and content.key != "." and not _OBJECT_FOLLOWS.search(start):
            values = chain(Wrapper(scanner, content.key, findings, file).rows(options.header), scanner.documents())
        elif start.startswith(("[", "{")):
            values = scanner.documents()
        else:
            raise not_json(scanner.line, "Expecting [ or {")
        if are_list_lines or LIST_OF_LISTS.match(start):
            values = named_rows(values, {}, options.header, findings)
        for piece in batches(values, scanner, part):
            yield piece._replace(heading=findings.heading) if findings.heading and isinstance(piece, Rows) else piece
    yield from map(Note, findings.notes)
