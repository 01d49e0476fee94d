"""One CSV file for each record type."""

import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from headrace.errors import BusyError, HeadraceError
from headrace.sources.files.formats.archives import unpacked
from headrace.sources.files.formats.multirecord.csv_text import Lines, SetAside, to_csv
from headrace.sources.files.formats.multirecord.records import header, read_records
from headrace.sources.files.options import FileOptions
from headrace.system.locks import locked
from headrace.system.progress import Progress
from headrace.system.threads import in_threads

REJECTS = "_rejects.csv"
_WRITTEN = ".headrace-split"
"""Lists the files of the last split into a folder, which are the only ones that the next may replace or remove."""


@dataclass
class Output:
    """The file of one type. Its width is known only at the end."""

    path: Path
    options: FileOptions
    records: int = 0
    stretches: list[tuple[int, int]] = field(default_factory=list)
    """The width and the size in bytes of each stretch of lines, after the header."""

    def add(self, lines: Lines) -> None:
        width, size = self.stretches.pop() if self.stretches else (0, 0)
        with self.path.open("ab" if width else "xb") as file:  # "x", as some file systems ignore case
            if not width:
                file.write(self._header(lines.width))
            elif lines.width > width:
                self.stretches.append((width, size))
                size = 0
            text = _padded(bytes(lines.text), width - lines.width) if lines.width < width else lines.text
            file.write(text)
        self.stretches.append((max(width, lines.width), size + len(text)))
        self.records += lines.records

    def finish(self) -> None:
        """If a late record was wider than those before it, pad them too."""
        if len(self.stretches) == 1:
            return
        widest, wider = self.stretches[-1][0], self.path.with_suffix(".wider")
        with self.path.open("rb") as old, wider.open("wb") as new:
            old.readline()
            new.write(self._header(widest))
            for width, size in self.stretches:
                for start in range(0, size, 1 << 18):
                    new.write(_padded(old.read(min(1 << 18, size - start)), widest - width))
        wider.replace(self.path)

    def _header(self, width: int) -> bytes:
        return ",".join(header(width, self.options)).encode() + b"\n"


def _padded(text: bytes, count: int) -> bytes:
    """Add `count` empty fields to each line. No value holds a line end."""
    return text.replace(b"\n", b"," * count + b"\n") if count else text


@dataclass
class Split:
    folder: Path
    options: FileOptions
    outputs: dict[str, Output] = field(default_factory=dict)
    set_aside: dict[str, tuple[int, int]] = field(default_factory=dict)
    """For each reason, how many records and the line of the first."""

    def add(self, by_type: list[Lines], set_aside: SetAside) -> None:
        for lines in by_type:
            if lines.type not in self.outputs:
                self.outputs[lines.type] = Output(self.folder / file_name(lines.type), self.options)
            self.outputs[lines.type].add(lines)
        if set_aside.reasons:
            with (self.folder / REJECTS).open("ab") as file:
                file.write(b"line,reason,record\n" * (not self.set_aside) + set_aside.text)
        for reason, (count, line) in set_aside.reasons.items():
            before, first = self.set_aside.get(reason, (0, line))
            self.set_aside[reason] = (before + count, first)


def file_name(type_: str) -> str:
    """A type's file name, percent-encoded so that it is never a path, an option, or the name of the rejects."""
    return re.sub(r"^[-_]|[^\w-]", lambda sign: "%" + sign[0].encode().hex("%").upper(), type_) + ".csv"


def split_file(path: Path, options: FileOptions, out: Path) -> Split:
    progress = Progress(path.name)
    with _staged(out) as folder:
        split = Split(folder, options)
        try:
            for content in unpacked(path, path.name):
                for texts in in_threads(partial(to_csv, each, options) for each in read_records(content, options)):
                    split.add(*texts)
                    progress.show(f"{sum(output.records for output in split.outputs.values()):,} records")
        except HeadraceError as error:
            raise HeadraceError(f"{path}: {error.problem}", f"{error.way_on} Nothing was written.") from None
        finally:
            progress.clear()
        if not split.outputs and not split.set_aside:
            raise HeadraceError(f"{path} has no records.", "Nothing was written.")
        for output in split.outputs.values():
            output.finish()
    return split


@contextmanager
def _staged(out: Path) -> Iterator[Path]:
    """A staging folder whose files move to `out` at the end. Its name is fixed, so a killed run's is removed."""
    stage = out / f"{_WRITTEN}.tmp" if out.exists() else out.with_name(f".{out.name}{_WRITTEN}.tmp")
    stage.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(stage / "lock", wait=False))
        except BlockingIOError:
            raise BusyError(f"Another split is writing to {out}.") from None
        stack.callback(shutil.rmtree, stage, ignore_errors=True)
        folder = stage / "files"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        yield folder
        _move(folder, out)


def _move(folder: Path, out: Path) -> None:
    new = {path.name for path in folder.iterdir()}
    (folder / _WRITTEN).write_text("\n".join(sorted(new)), "utf-8")
    if not out.exists():
        folder.rename(out)
        return
    there = {path.name for path in out.iterdir()}
    old = there.intersection((out / _WRITTEN).read_text("utf-8").split("\n") if _WRITTEN in there else ())
    if foreign := (new & there) - old:
        raise HeadraceError(
            f"{out / min(foreign)} is there already, and no split wrote it.",
            "Move it, or choose another folder. Nothing was written.",
        )
    for name in old:  # first, so that the files of two splits are never mixed
        (out / name).unlink()
    for name in (_WRITTEN, *new):
        (folder / name).replace(out / name)
