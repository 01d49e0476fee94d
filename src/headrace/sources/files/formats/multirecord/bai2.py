"""BAI2 bank files, in which `/` ends a record, a record of type 88 continues the one above, and text holds commas."""

import re
from collections.abc import Iterable, Iterator

from headrace.sources.files.formats.text import wrong_encoding

HEADER = re.compile(rb"\s*01,[^,\r\n]*,[^,\r\n]*,\d{6},\d{4}[,/]")

_NEXT_RECORD = re.compile(rb"(?<=/) *(?=(?:0[123]|16|49|88|9[89]),)")
_FUNDS_FIELDS = {b"S": 3, b"V": 2}

Fields = list[bytes]


def records(blocks: Iterable[bytes]) -> Iterator[tuple[list[Fields], list[int]]]:
    """For blocks of lines, the records with their continuations joined, and the line on which each starts."""
    found: list[Fields] = []
    lines: list[int] = []
    number, shares_lines = 0, None
    for block in blocks:
        try:
            block.decode()
        except UnicodeDecodeError as error:
            raise wrong_encoding(error, number + 1) from None
        for line in block.splitlines():
            number += 1
            if shares_lines is None and line.strip():
                shares_lines = bool(_NEXT_RECORD.search(line))  # otherwise "/16," in a text is text
            for text in filter(bytes.strip, _NEXT_RECORD.split(line) if shares_lines else [line]):
                if found and text.startswith(b"88,"):
                    _extend(found[-1], text[3:])
                else:
                    found.append(_extend([], text))
                    lines.append(number)
        if len(found) > 1:  # the last may go on in the next block
            yield found[:-1], lines[:-1]
            found, lines = found[-1:], lines[-1:]
    if found:
        yield found, lines


def _extend(fields: Fields, line: bytes) -> Fields:
    line = line.rstrip()
    is_ended, line = line.endswith(b"/"), line.removesuffix(b"/")
    if len(fields) > (place := _place_of_text(fields)) > 0:
        fields[place] = b" ".join(filter(None, [fields[place].rstrip(), line]))
        return fields
    fields += line.split(b",")
    if len(fields) > (place := _place_of_text(fields)) > 0:
        fields[place:] = [b",".join(fields[place:])]
    elif not is_ended and not fields[-1]:
        fields.pop()  # the line stops after a comma, and the field itself is on the next
    return fields


def _place_of_text(fields: Fields) -> int:
    """Where a transaction's free text starts, which depends on its funds type. 0 in a record without one."""
    if len(fields) < 5 or fields[0] != b"16":
        return 0
    if fields[3] == b"D":
        return 7 + 2 * int(fields[4]) if fields[4].isdigit() and len(fields[4]) < 5 else 0
    return 6 + _FUNDS_FIELDS.get(fields[3], 0)
