r"""The text that PostgreSQL's COPY and MySQL's INTO OUTFILE write: `\N` for NULL, and backslash escapes."""

import re
from typing import Literal

from headrace.errors import HeadraceError
from headrace.sources.files.formats.delimited.rewriting import Rewriter, Rewritten

NULL = r"\N"
# Placeholders, from the code points that Unicode reserves for internal use.
_BACKSLASH, _DELIMITER, _BREAK, _LF, _CR = "\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4"
_ESCAPES = {"t": "\t", "n": _LF, "r": _CR, "b": "\b", "f": "\f", "v": "\v", "0": "\0", "'": "'"}
_END = re.compile(r"\\\.(?<![^\r\n]\\\.)(?![^\r\n])")

InDoubt = Literal["keep", "note", "refuse"]
"""What to do about backslashes that may be escapes, where nothing shows that the text is a dump."""


class Dump(Rewriter):
    stand_ins = {_LF: "\n", _CR: "\r"}

    def __init__(self, text: str, delimiter: str) -> None:
        """`text` is a sample, from the start of a line."""
        self._delimiter = delimiter
        self._between = re.escape(delimiter)
        self._line_end = "\r\n" if re.match(r"[^\n]*[^\\]\r\n", text) else "\n" if "\n" in text else "\r"
        self._sample = text.replace("\\\\", _BACKSLASH)
        self._null = re.compile(rf"\\N(?<![^{self._between}\r\n]\\N)(?![^{self._between}\r\n])")
        self._is_quoted = self._has_quotes()
        escaped = "\"'0" if self._is_quoted else "".join(_ESCAPES) + self._between
        drive = rf'(?<=[A-Za-z]:\\)(?<![^{self._between}\n"].:\\)[^\r\n]'  # as in C:\temp
        self._stray = re.compile(rf"\\(?:{drive}|(?![{escaped}\r\n]|{self._null.pattern[2:]}|{_END.pattern[2:]}))")

    @property
    def is_possible(self) -> bool:
        """Whether each backslash in the sample begins an escape."""
        return not self._stray.search(self._sample)

    @property
    def has_null(self) -> bool:
        return bool(self._null.search(self._sample))

    @property
    def has_escapes(self) -> bool:
        r"""A value that is just `\n` may be a way to spell `\N`."""
        return _BACKSLASH in self._sample or bool(re.search(rf"\\(?![Nn][{self._between}\r\n])", self._sample))

    @property
    def is_evident(self) -> bool:
        r"""Whether it is clearly a dump: it has a closing `\.`, or its rows are equally wide only when unescaped."""
        as_text = self._sample.replace("\\", "")
        return bool(_END.search(self._sample)) or (self._is_even(self._masked(self._sample)) > self._is_even(as_text))

    def _has_quotes(self) -> bool:
        """Whether values are quoted, as MySQL can write them. Otherwise quotes are plain characters."""
        opening = rf'"(?<![^{self._between}\n]")'
        if not re.search(opening, self._sample):
            return False
        masked = self._masked(self._sample)
        if not self._is_even(masked):
            return True
        whole_lines = masked[: masked.rfind(self._line_end)]
        if re.search(
            opening, re.sub(rf'{opening}(?>(?:[^"\\]++|\\.|"")*)"(?![^{self._between}\r\n])', "", whole_lines)
        ):
            return False
        if self._delimiter != "\t":
            return True
        below_header = self._null.sub("", self._sample).replace('\\"', "").partition("\n")[2]
        has_bare_words = re.search(r"[^\W\deE]", re.sub(r'"[^"]*(?:"|$)', "", below_header))
        doubles = re.search(r'(?<![^\t\n])"[^"\t\n]*(?:""[^"\t\n]*)+"(?![^\t\r\n])', self._sample)
        return bool(doubles or not has_bare_words) and not re.search(r"\\[tnr]", self._sample)

    def _is_even(self, text: str) -> bool:
        lines = text.split(self._line_end)[:-1]
        return len({line.count(self._delimiter) for line in lines if line not in ("", r"\.")}) <= 1

    def _masked(self, text: str) -> str:
        """The text with placeholders for its escaped delimiters and line ends."""
        text = text.replace("\\" + self._delimiter, _DELIMITER)
        if self._line_end == "\r\n":
            return text.replace("\\\r\n", _CR + _BREAK).replace("\\\r", _CR).replace("\\\n", _BREAK)
        return text.replace("\\" + self._line_end, _BREAK)

    def whole(self, data: bytes) -> int:
        ending, end = self._line_end.encode(), len(data)
        while (end := data.rfind(ending, 0, end)) > 0:
            start = end
            while start and data[start - 1] == ord("\\"):
                start -= 1
            if (end - start) % 2 == 0:
                break
        return end + len(ending) if end >= 0 else 0

    def rewrite(self, text: str, line: int) -> Rewritten:
        text, notes = text.replace("\\\\", _BACKSLASH), []
        if end := _END.search(text):
            if text[end.end() :].strip():
                number = line + text.count("\n", 0, end.start())
                raise HeadraceError(
                    f"line {number} ends a table's rows, but more follows, as in a script of pg_dump.",
                    "Restore it and read the database, or save each table with COPY.",
                )
            text = text[: end.start()]
        if stray := self._stray.search(text):
            number = line + text.count("\n", 0, stray.start())
            notes.append(f"line {number} has a backslash that is no escape. Such lines keep all their backslashes.")
            text = "\n".join(self._unescaped(each) if self._stray.search(each) else each for each in text.split("\n"))
        text = self._masked(text)
        if self._is_quoted:
            text = self._null.sub("", text).replace('\\"', '""')
        elif text:
            text = self._quoted(text)
        if "\\" in text:
            for letter, meaning in _ESCAPES.items():
                text = text.replace("\\" + letter, meaning)
        text = text.replace(_BACKSLASH, "\\").replace(_DELIMITER, self._delimiter).replace(_BREAK, "\n")
        return Rewritten(text, tuple(notes))

    def _unescaped(self, line: str) -> str:
        pieces = self._null.split(line.replace(_BACKSLASH, _BACKSLASH * 2))
        return NULL.join(piece.replace("\\", _BACKSLASH) for piece in pieces)

    def _quoted(self, text: str) -> str:
        """Quote every value, so that only NULL is an empty field. MySQL does not escape a CR."""
        is_ended = text.endswith((self._line_end, "\n"))
        text = text.removesuffix(self._line_end if text.endswith(self._line_end) else "\n").replace('"', '""')
        text = text.replace(self._delimiter, f'"{self._delimiter}"').replace(self._line_end, '"\n"').replace("\r", _CR)
        return ('"' + text + '"\n' * is_ended).replace(f'"{NULL}"', "")

    def facts(self, delimited: dict[str, object]) -> dict[str, object]:
        return delimited | {"backslash": True, "quote": '"' * self._is_quoted}


def find_dump(data: bytes, delimiter: str, *, is_declared: bool = False, has_header: bool = False) -> Dump | None:
    r"""A Dump if the text is recognizably one. `is_declared` says that the user named `\N` as its NULL.

    Many CSV files have `\N` for NULL and no escapes. So below a header, `\N` alone counts only between tabs.
    """
    has_sign = b"\\" in data and (delimiter == "\t" or b"\\N" in data or b"\n\\." in data)
    if not (has_sign or (is_declared and delimiter == "\t")):
        return None
    dump = Dump(data.decode(errors="replace"), delimiter)
    shows_null = dump.has_null and (delimiter == "\t" or dump.has_escapes or not has_header)
    return dump if (is_declared or shows_null or dump.is_evident) and dump.is_possible else None


def doubts(data: bytes, line: int, in_doubt: InDoubt) -> list[str]:
    """Notes on tab-separated text, starting at `line`, whose backslashes may be escapes. Raises for "refuse"."""
    text = data.decode(errors="replace")
    if in_doubt == "keep" or "\\" not in text or not Dump(text, "\t").is_possible:
        return []
    place = text.index("\\")
    number, escape = line + text.count("\n", 0, place), text[place : place + 2].strip()
    problem = f"line {number} has {escape}, which may be an escape, as databases write them."
    if_escapes = r"""If it is one, say null="\\N" (--null '\N')."""
    if_text = r'If backslashes are just text, say delimiter="\t" (--delimiter tab).'
    if in_doubt == "refuse":
        raise HeadraceError(problem, f"{if_escapes} {if_text}")
    return [f"{problem} It was kept. {if_escapes}"]
