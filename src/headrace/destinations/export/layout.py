"""An exported file's format and compression, from its name and options."""

import shutil
import stat
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import IO

from headrace.destinations.base import Change
from headrace.errors import UsageError

_FORMATS = {
    ".csv": "delimited",
    ".txt": "delimited",
    ".tsv": "delimited",
    ".jsonl": "json_lines",
    ".ndjson": "json_lines",
    ".parquet": "parquet",
    ".xlsx": "workbook",
}


@dataclass(frozen=True)
class Layout:
    format: str
    """A module beside this one, with a function `write(change, layout, file, scratch)`."""
    packing: str
    member: str
    delimiter: str
    header: bool

    @classmethod
    def of(cls, name: str, member: str | None, delimiter: str | None, header: bool) -> "Layout":
        packing = next((suffix for suffix in (".gz", ".zip") if name.lower().endswith(suffix)), "")
        if member is not None and packing != ".zip":
            raise UsageError(f"`member` names the file inside a zip, and {name} is not one.", "Remove it.")
        inner = PurePosixPath(member or name[: len(name) - len(packing)])
        if inner.is_absolute() or ".." in inner.parts:
            raise UsageError(f"The member cannot be {member!r}.", "Give a name that stays inside the zip.")
        suffix = inner.suffix.lower()
        if suffix not in _FORMATS:
            in_zip = ', or name the file inside the zip, as with member="orders.csv"' * (packing == ".zip")
            raise UsageError(
                f"Export cannot tell the format of {member or name}.",
                f"Give it one of the suffixes {' '.join(_FORMATS)}{in_zip}.",
            )
        if _FORMATS[suffix] != "delimited" and (delimiter is not None or not header):
            raise UsageError(f"`delimiter` and `header` are for delimited text, not for {suffix}.", "Remove them.")
        if delimiter in ("\\t", "tab") or (delimiter is None and suffix == ".tsv"):
            delimiter = "\t"
        elif delimiter is None:
            delimiter = ","
        if not isinstance(delimiter, str) or len(delimiter.encode()) != 1 or delimiter in '"\r\n':
            raise UsageError(f"The delimiter cannot be {delimiter!r}.", 'Give one ASCII character, such as ";".')
        return cls(_FORMATS[suffix], packing, str(inner), delimiter, header)

    def write(self, change: Change, file: IO[bytes], scratch: Path) -> None:
        """Write the file. The same rows always give the same bytes, as no archive stores a timestamp."""
        import gzip
        import zipfile

        write = import_module(f"{__package__}.{self.format}").write
        if not self.packing:
            write(change, self, file, scratch)
            return
        with (scratch / "unpacked").open("w+b") as plain:
            write(change, self, plain, scratch)
            size = plain.tell()
            plain.seek(0)
            if self.packing == ".gz":
                with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as packed:
                    shutil.copyfileobj(plain, packed)
                return
            entry = zipfile.ZipInfo(self.member)
            entry.compress_type = zipfile.ZIP_DEFLATED
            entry.external_attr = (stat.S_IFREG | 0o644) << 16
            entry.file_size = size  # so that ZIP64, which not every program reads, is used only if needed
            with zipfile.ZipFile(file, "w") as archive, archive.open(entry, "w") as member:
                shutil.copyfileobj(plain, member)
