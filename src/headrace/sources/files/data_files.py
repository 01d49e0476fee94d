"""Which files of a folder, a bucket or an archive are data. Only known names are skipped, so `_2031.csv` is data."""

import re
from functools import lru_cache

_MARKER_FOLDER = re.compile(
    r"_temporary|_spark_metadata|_delta_log|_impala_insert_staging|__magic(?:_job-.*)?"
    r"|__MACOSX|\$RECYCLE\.BIN|System Volume Information|@eaDir"
)
_MARKER = re.compile(
    r"_SUCCESS|_(?:started|committed)_(?:vacuum)?\d+|_(?:common_)?metadata|(?i:desktop\.ini|thumbs\.db)|Icon\r"
)
# WSL writes the colon of a Windows stream as U+F03A.
_MARKER_ENDS = (".crc", "$folder$", ":Zone.Identifier", "\uf03aZone.Identifier")
# Temporary files of editors, downloads and Hadoop.
_UNFINISHED_STARTS = (".", "~$")
_UNFINISHED_ENDS = (".tmp", ".part", ".partial", ".crdownload", ".filepart", "._COPYING_", "~")
_ENDS = _MARKER_ENDS + _UNFINISHED_ENDS


def is_marker(path: str) -> bool:
    """Whether this is a marker or metadata file of Spark, Hadoop or a desktop. A folder's path ends in a slash."""
    name = path.rstrip("/").rpartition("/")[2]
    return name.endswith(_MARKER_ENDS) or bool((_MARKER_FOLDER if path.endswith("/") else _MARKER).fullmatch(name))


def is_data_folder(name: str) -> bool:
    return name in (".", "..") or not (name.startswith(".") or _MARKER_FOLDER.fullmatch(name))


def is_data(path: str, pattern: str = "") -> bool:
    """Whether a path below the source's folder is data. A name or an ending that `pattern` spells out always is."""
    folder, _, name = path.rpartition("/")
    if folder and not _holds_data(folder, pattern):
        return False
    if name.endswith(_ENDS):
        return pattern.endswith(_ENDS)
    if name.startswith(_UNFINISHED_STARTS) or _MARKER.fullmatch(name):
        return name == pattern.rpartition("/")[2]
    return bool(name)  # an S3 console marks a folder with a key that ends in a slash


@lru_cache(maxsize=16)
def _holds_data(folder: str, pattern: str) -> bool:
    return all(is_data_folder(name) or name in pattern.split("/") for name in folder.split("/"))
