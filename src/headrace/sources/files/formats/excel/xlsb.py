"""The details of a sheet in an xlsb file, of which only the workbook's number formats can be seen."""

import re
from zipfile import ZipFile

from headrace.sources.files.formats.excel.details import Details

_STYLES = "xl/styles.bin"
# A format is its length in four bytes, and then its text in UTF-16.
_ZEROS_FORMAT = re.compile(rb"[\x02-\x20]\0\0\0(?:0\0){2}")


def details(archive: ZipFile, sheet: str) -> Details:
    if _STYLES in archive.namelist() and _ZEROS_FORMAT.search(archive.read(_STYLES)):
        return Details(notes=["it shows numbers with leading zeros, which are not read from xlsb. Save it as xlsx."])
    return Details()
