"""Excel 2003 XML."""

from collections.abc import Iterable, Iterator
from typing import IO, Any

from lxml import etree

from headrace.errors import HeadraceError
from headrace.sources.files.formats.content import cut_short
from headrace.sources.files.formats.excel.details import mask_of, masked
from headrace.sources.files.formats.limits import MAX_CELLS, MAX_RECORD_BYTES, record_too_long
from headrace.sources.files.formats.markup.table import Cell, Table
from headrace.sources.files.formats.markup.values import exact_number, moment_text

_SS = "{urn:schemas-microsoft-com:office:spreadsheet}"
_MOST_ROWS = 1 << 24


def worksheets(chunks: Iterable[bytes], file: IO[bytes]) -> list[Table]:
    """The worksheets, from `chunks` of UTF-8. A row's line is its number in the sheet."""
    tables, masks, column_styles, line = list[Table](), dict[str, str](), dict[int, str](), 0
    table, column = Table("", file), 0
    for element in _elements(chunks):
        match element.tag.rpartition("}")[2]:
            case "Style":
                formats = (_attribute(each, "Format") for each in element.iterfind("{*}NumberFormat"))
                if mask := next(map(mask_of, formats), masks.get(_attribute(element, "Parent"))):
                    masks[_attribute(element, "ID")] = mask
            case "Column":
                first = _count(element, "Index", MAX_CELLS) or column + 1
                column = min(first + _count(element, "Span", MAX_CELLS), MAX_CELLS)
                column_styles |= dict.fromkeys(range(first - 1, column), _attribute(element, "StyleID"))
            case "Row":
                line = max(_count(element, "Index", _MOST_ROWS), line + 1)
                table.name = table.name or _attribute(next(element.iterancestors("{*}Worksheet"), element), "Name")
                table.add(line, _cells(element, line, table, masks, column_styles))
                line += _count(element, "Span", _MOST_ROWS)
            case "Worksheet":
                table.name = _attribute(element, "Name") or str(len(tables) + 1)
                table.is_hidden = "Hidden" in (element.findtext("{*}WorksheetOptions/{*}Visible") or "")
                table.close()
                tables.append(table)
                table, column_styles, line, column = Table("", file), {}, 0, 0
    return tables


def _cells(row: Any, line: int, table: Table, masks: dict[str, str], column_styles: dict[int, str]) -> Iterator[Cell]:
    following = 0
    for cell in row.iterchildren("{*}Cell"):
        said = {name.removeprefix(_SS) for name in cell.attrib}
        place = _count(cell, "Index", MAX_CELLS + 1) - 1 if "Index" in said else None
        width = _count(cell, "MergeAcross", MAX_CELLS) + 1 if "MergeAcross" in said else 1
        height = _count(cell, "MergeDown", _MOST_ROWS) + 1 if "MergeDown" in said else 1
        column = max(following, place or 0)
        following = column + width
        data = next(cell.iterchildren("{*}Data"), None)
        type_, text = ("", "") if data is None else (_attribute(data, "Type"), _text(data))
        if "Formula" in said and _attribute(cell, "Formula"):
            if text or type_ == "String":
                table.formulas.add(line - 1, column, may_be_placeholder=(type_, text) == ("Number", "0"))
            else:
                table.formulas.add_without_result(line - 1, column)
        if type_ == "Number" and (number := exact_number(text.strip())) is not None:
            mask = masks and masks.get(
                _attribute(cell, "StyleID") or _attribute(row, "StyleID") or column_styles.get(column, "")
            )
            is_code = mask and number.isdecimal()
            yield Cell(masked(int(number), mask) if mask and is_code else number, not is_code, width, height, place)
            continue
        if type_ == "DateTime":
            text = moment_text(text.strip())
        elif type_ == "Boolean":
            text = {"0": "false", "1": "true"}.get(text.strip(), text)
        yield Cell(text, False, width, height, place)


def _text(data: Any) -> str:
    return "".join(data.itertext()) if len(data) else data.text or ""


def _attribute(element: Any, name: str) -> str:
    """An attribute's value, with or without its namespace prefix, which some programs omit."""
    return str(element.get(_SS + name) or element.get(name, ""))


def _count(element: Any, name: str, most: int) -> int:
    text = _attribute(element, name)
    return min(int(text[:9]), most) if text.isdecimal() else 0


def _elements(chunks: Iterable[bytes]) -> Iterator[Any]:
    """Each element once it is complete, after its children. It is freed after it is yielded."""
    parser = etree.XMLPullParser(
        tag=["{*}Style", "{*}Column", "{*}Row", "{*}Worksheet"],
        encoding="utf-8",
        resolve_entities=False,
        no_network=True,
        huge_tree=True,
        remove_comments=True,
    )
    waiting, line, is_first = 0, 1, True
    try:
        for chunk in chunks:
            parser.feed(chunk.lstrip() if is_first else chunk)
            for fault in parser.feed_error_log.filter_from_fatals():  # lxml passes over an unknown entity, and stops
                raise _not_xml(fault.line, fault.message)
            waiting += len(chunk)
            for _, element in parser.read_events():
                if is_first and element.getroottree().docinfo.doctype:
                    raise HeadraceError("it has a DOCTYPE, whose entities are not read.", "Save it as xlsx.")
                waiting, line, is_first = 0, element.sourceline, False
                yield element
                element.clear()
                while element.getprevious() is not None:
                    del element.getparent()[0]
            if waiting > MAX_RECORD_BYTES:
                raise record_too_long(line)
    except etree.XMLSyntaxError as error:
        raise _not_xml(error.lineno, error.msg) from None
    try:
        parser.close()
    except etree.XMLSyntaxError as error:
        raise cut_short(f" or damaged ({error.msg})") from None


def _not_xml(line: int, why: str) -> HeadraceError:
    return HeadraceError(f"line {line} is not valid XML ({why}).", "Fix that line.")
