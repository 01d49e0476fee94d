"""Taking JSON values one at a time from a stream of text, each with its line."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import accumulate
from typing import Any, NamedTuple

from headrace.errors import HeadraceError
from headrace.sources.files.formats.content import cut_short
from headrace.sources.files.formats.limits import MAX_COLUMNS, MAX_NESTING, MAX_RECORD_BYTES, record_too_long

_SPACE = re.compile(r"[ \t\r\n]*")
_LINE_END = re.compile(r"\r\n?|\n")
# What is left of a word, a number or an escape when the text stops inside it.
_STUB = re.compile(r"[-+.\w\\]{0,12}\s*")
# What may stand between two objects.
_BETWEEN_ITEMS = re.compile(r"[ \t\r\n]*,[ \t\r\n]*(?=\{)")
_BETWEEN_DOCUMENTS = re.compile(r"[ \t\r\n]*(?=\{)")
_BETWEEN_LINES = re.compile(r"[\r\n]+(?=\{)")


class Value(NamedTuple):
    line: int
    value: Any
    """The parsed value or, with a `fault`, its text."""
    size: int
    fault: str = ""


class Stretch(NamedTuple):
    """Text that looks like objects, with a line end after each. It has not been parsed."""

    data: bytes
    lines: list[int]
    """The line on which each object starts."""
    end: int


class Scanner:
    def __init__(self, texts: Iterator[str], *, may_pause: bool = False) -> None:
        self._texts = texts
        self._may_pause = may_pause
        self._text = ""
        self._position = self._counted = 0
        self._line = 1
        self._newline = "\n"
        self._fault = ""
        self._between: re.Pattern[str] | None = None
        # A float would round, and `dict` would keep only the last value of a repeated key.
        self._decode = json.JSONDecoder(
            parse_float=Decimal, parse_constant=Decimal, object_pairs_hook=self._object, strict=False
        ).raw_decode
        self._fill()
        if "\r" in self._text and "\n" not in self._text:
            self._newline = "\r"

    @property
    def line(self) -> int:
        self._line += self._text.count(self._newline, self._counted, self._position)
        self._counted = self._position
        return self._line

    def peek(self) -> str:
        """The next character that is not a space. Empty at the end."""
        while True:
            self._position = _SPACE.match(self._text, self._position).end()  # type: ignore[union-attr]
            if self._position < len(self._text) or not self._fill():
                return self._text[self._position : self._position + 1]

    def ahead(self) -> str:
        """Some of the upcoming text, for detecting the file's shape."""
        self.peek()
        if len(self._text) - self._position < 1 << 16:
            self._fill()
        return self._text[self._position :]

    def opens(self, pattern: re.Pattern[str]) -> bool:
        """Whether the upcoming text starts with `pattern`."""
        self.peek()
        if len(self._text) - self._position < 1 << 12:
            self._fill()
        return bool(pattern.match(self._text, self._position))

    def take(self, wanted: str) -> str:
        """The next character, which must be one of `wanted`."""
        found = self.peek()
        if not found:
            raise cut_short(f", in line {self.line}")
        if found not in wanted:
            raise not_json(self.line, f"Expecting {' or '.join(wanted)}")
        self._position += 1
        return found

    def value(self) -> Value:
        self.peek()
        line = self.line
        while True:
            try:
                value, end = self._parse(self._text, self._position, line)
                if not _STUB.fullmatch(self._text, end) or not self._fill():  # a number may go on in the next chunk
                    self._position = end
                    return value
            except json.JSONDecodeError as error:
                if not error.msg.startswith("Unterminated") and not _STUB.fullmatch(self._text, error.pos):
                    self._position = error.pos
                    raise not_json(self.line, error.msg) from None
                if not self._fill():
                    raise cut_short(f", in the value that starts at line {line}") from None

    def items(self) -> Iterator[Value]:
        """The items of the next list."""
        self.take("[")
        self._between = _BETWEEN_ITEMS
        while self.peek() != "]":
            yield self.value()
            if self.peek() != "]":
                self.take(",]")
        self.take("]")
        self._between = None

    def keys(self) -> Iterator[str]:
        """The keys of the next object. After each, the caller must consume its value."""
        seen = set[str]()
        self.take("{")
        while self.peek() != "}":
            if self.peek() != '"':
                self.take('"')
            key = self.value().value
            self.take(":")
            if key in seen:
                raise not_json(self.line, f"The key {key!r} comes twice")
            if len(seen) <= MAX_COLUMNS:  # bounds memory when the keys are row labels
                seen.add(key)
            yield key
            if self.peek() != "}":
                self.take(",")
        self.take("}")

    def documents(self) -> Iterator[Value]:
        """All the objects that are left, be they in lists or on their own."""
        while found := self.peek():
            if found not in "[{":
                raise not_json(self.line, "Extra data")
            self._between = _BETWEEN_DOCUMENTS
            yield from self.items() if found == "[" else [self.value()]

    def lines(self) -> Iterator[Value]:
        """The values of JSON Lines. A bad line is a value with a fault, and affects no other."""
        self._between = _BETWEEN_LINES
        while self.peek():
            while not (ending := _LINE_END.search(self._text, self._position)) and self._fill():
                pass
            line, end = self.line, ending.start() if ending else len(self._text)
            text = self._text[self._position : end].rstrip()
            self._position = end
            try:
                value, used = self._parse(text, 0, line)
                yield (
                    value if text[used:] in ("", ",") else Value(line, text, len(text), "the line holds several values")
                )
            except json.JSONDecodeError as error:
                if not ending and text.startswith("{") and not self._may_pause:
                    raise cut_short(f", in line {line}", "If it is whole, fix that line.") from None
                yield Value(line, text, len(text), f"the line is not JSON ({error.msg.removesuffix(' at')})")

    def stretch(self, reach: int) -> Stretch | None:
        """The next objects within `reach` characters, unparsed. They are split at the separator that precedes the
        first.
        """
        if len(self._text) - self._position < reach:
            self._fill()
        gap = self._between and self._between.match(self._text, self._position)
        if not gap:
            return None
        joint = "}" + gap[0] + "{"
        end = self._text.rfind(joint, gap.end(), gap.end() + reach) + 1
        objects = self._text[gap.end() : end].split(joint)
        heights = [text.count(self._newline) for text in objects]
        if not end or (self._between is _BETWEEN_LINES and any(heights)):
            return None
        step = gap[0].count(self._newline)
        lines = list(accumulate([height + step for height in heights[:-1]], initial=self.line + step))
        return Stretch(("}\n{".join(objects) + "\n").encode(), lines, end)

    def skip(self, stretch: Stretch) -> None:
        self._position = stretch.end

    def _parse(self, text: str, start: int, line: int) -> tuple[Value, int]:
        self._fault = ""
        try:
            value, end = self._decode(text, start)
        except RecursionError:
            raise _too_deep(line) from None
        except json.JSONDecodeError:
            raise
        except (ValueError, ArithmeticError):
            raise HeadraceError(f"line {line} has a number with too many digits.", "Write it as a string.") from None
        if end - start > 2 * MAX_NESTING and text.count("[", start, end) + text.count("{", start, end) > MAX_NESTING:
            _require_shallow(value, line)
        if text.find("\\ud", start, end) >= 0 or text.find("\\uD", start, end) >= 0:
            try:
                json.dumps(value, ensure_ascii=False, default=str).encode()
            except UnicodeEncodeError:
                self._fault = "a string holds half of a character"
        return Value(line, text[start:end] if self._fault else value, end - start, self._fault), end

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) < len(pairs):
            self._fault = "an object has the same key twice"
        return found

    def _fill(self) -> bool:
        """Append the next chunk to the unconsumed text. Returns False at the end."""
        line = self.line
        if len(self._text) - self._position > MAX_RECORD_BYTES:
            raise record_too_long(line)
        more = next(self._texts, "")
        if more:
            self._text = self._text[self._position :] + more
            self._position = self._counted = 0
        return bool(more)


def not_json(line: int, why: str) -> HeadraceError:
    return HeadraceError(f"line {line} is not valid JSON ({why.removesuffix(' at')}).", "Fix that line.")


def _require_shallow(value: Any, line: int) -> None:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        level = [each for each in level if isinstance(each, dict | list)]
        if not level:
            return
        level = [inner for each in level for inner in (each.values() if isinstance(each, dict) else each)]
    raise _too_deep(line)


def _too_deep(line: int) -> HeadraceError:
    return HeadraceError(
        f"the value at line {line} is nested more than {MAX_NESTING} deep, which is the limit.", "Flatten it."
    )
