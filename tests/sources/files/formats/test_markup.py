import base64
import gzip
import quopri

import pandas as pd
import pytest

from support.reading import pasted, raw, typed

ROWS = [("1", "2.50"), ("2", "3.50")]
EXCEL = '<html xmlns:x="urn:schemas-microsoft-com:office:excel">'
WORKBOOK = (
    '<?mso-application progid="Excel.Sheet"?><Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet"'
    ' xmlns:ss="urn:schemas-microsoft-com:office:spreadsheet">{}</Workbook>'
)


def table(*rows):
    """A cell is its text, or its whole markup."""
    lines = ("".join(cell if cell.startswith(("<td", "<th")) else f"<td>{cell}</td>" for cell in row) for row in rows)
    return "<table>" + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</table>"


def cell(text, type_="String", attributes=""):
    return f'<Cell {attributes}><Data ss:Type="{type_}">{text}</Data></Cell>'


def worksheet(*rows, name="S", after=""):
    """A row is its cells, or its whole markup. A cell is its text, or its whole markup."""
    lines = (
        row if isinstance(row, str) else f"<Row>{''.join(c if c.startswith('<Cell') else cell(c) for c in row)}</Row>"
        for row in rows
    )
    return f'<Worksheet ss:Name="{name}"><Table>{"".join(lines)}</Table>{after}</Worksheet>'


def mhtml(encoding="quoted-printable", charset="utf-8", **pages):
    encode = {"base64": base64.encodebytes, "quoted-printable": quopri.encodestring}[encoding]
    parts = (
        f"--=_x\nContent-Location: file:///C:/f_files/{name}.htm\nContent-Transfer-Encoding: {encoding}\n"
        f'Content-Type: text/html; charset="{charset}"\n\n{encode(page.encode(charset)).decode()}\n'
        for name, page in pages.items()
    )
    start = 'MIME-Version: 1.0\nContent-Type: multipart/related;\n\tboundary="=_x"\n\nOpen this in Excel.\n'
    return (start + "".join(parts) + "--=_x--\n").replace("\n", "\r\n")


def read(tmp_path, content, **options):
    return raw(tmp_path, content, "f.xls", **options)


TABLE = table(["id", "amount"], *ROWS)
SHEET = worksheet(["id", "amount"], *ROWS)


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        f"\r\n\r\n<style>td {{ mso-number-format: General }}</style><div>{TABLE}</div>",
        f'<?xml version="1.0"?><!-- export --><html><title>Statement</title><h1>March</h1>{TABLE}</html>',
        "<TABLE><TR><TH>id<TH>amount<TR><TD><FONT>1<TD><B>2.50<TR><TD>2<TD>3.50</TABLE>",
        "<html><body>" + TABLE.removesuffix("</table>") + "</body></html>",
        table([table(["<img src=logo>", "Bank"])], [table(["Account:", "1234"], ["Branch:", "56"])], [TABLE]),
        table(["id", "amount"], [table(["1"]), "<script>x</script><span> 2.50&nbsp;</span>"], ["2", '="3.50"']),
        "<table><tr><th>id<th>amount<tfoot><tr><td>2<td>3.50</tfoot><tbody><tr><td>1<td>2.50</table>",
        TABLE.encode("utf-16"),
        gzip.compress(TABLE.encode()),
        f"MIME-Version: 1.0\nContent-Type: text/html\n\n{TABLE}",
        mhtml(page=TABLE),
        mhtml(page=TABLE).replace("\r\n", "\r"),
        mhtml("base64", page=TABLE),
        '\n<?xml version="1.0"?>' + WORKBOOK.format(SHEET),
        ('<?xml version="1.0" encoding="UTF-16"?>' + WORKBOOK.format(SHEET)).encode("utf-16"),
    ],
    ids=range(16),
)
def test_each_markup_gives_its_sheet(tmp_path, content):
    found = read(tmp_path, content)
    assert (found.headers, found.rows, found.lines, found.error) == (["id", "amount"], ROWS, [2, 3], "")


def test_spans_and_breaks(tmp_path):
    content = table(
        ["<th rowspan=2>Region", "<th colspan=2>Sales", '<th colspan="2">Costs'],
        ["Q1", "Q2", "Q1", "Q2"],
        ["<td rowspan=2>North<br>\n&amp;&nbsp;east", "1", "<td rowspan=2>2", "3", "4"],
        ["5", "6", "&nbsp;"],
        ["<p>South</p><p>west</p>", "<td colspan=2>7", "8", "9"],
    )
    found = read(tmp_path, content)
    assert found.headers == ["Region", "Sales Q1", "Sales Q2", "Costs Q1", "Costs Q2"]
    assert found.rows == [
        ("North\n& east", "1", "2", "3", "4"),
        ("North\n& east", "5", None, "6", None),
        ("South\nwest", "7", None, "8", "9"),
    ]


@pytest.mark.parametrize(
    ("stored", "shown", "type_", "text"),
    [
        ('x:num="1234.5670000000002"', "1.234,57 €", "numeric", "1234.567"),
        ('x:num="1.125"', "1", "numeric", "1.125"),
        ("x:num", "1.125", "numeric", "1.125"),
        ('x:num="4.4999999999999998E-2"', "4.5%", "numeric", "0.045"),
        ('x:num="-1234567"', "(1.234.567)", "bigint", "-1234567"),
        ('x:num="123456789012"', "1.23E+11", "bigint", "123456789012"),
        ('sdval="0"', "-", "bigint", "0"),
        ('x:num="731"', "00731", "text", "00731"),
        ('x:num="47912"', "05/03/31", "date", "2031-03-05"),
        ('x:num="47912.5"', "5-Mar-31 12:00", "timestamp without time zone", "2031-03-05 12:00:00"),
        ('x:num="46450"', "2031-03-05", "date", "2031-03-05"),
        ('x:num="47908"', "Mar-31", "text", "Mar-31"),
        ('x:str="\'007"', "7", "text", "007"),
    ],
)
def test_a_cell_gives_its_value_and_not_its_display(tmp_path, stored, shown, type_, text):
    columns, _ = typed(tmp_path, EXCEL + table(["n", "value"], ["1", f"<td {stored}>{shown}"]), "f.xls")
    assert columns["value"] == (type_, [text])


def test_exact_numbers_beside_text_with_a_decimal_comma(tmp_path):
    columns, _ = typed(tmp_path, table(["n", "value"], ["1", '<td x:num="1.125">1,13'], ["2", "2,50"]), "f.xls")
    assert columns["value"] == ("numeric", ["1.125", "2.500"])


def test_only_a_declared_or_named_charset_counts(tmp_path):
    page = table(["n", "town"], ["1", "Köln €"], ["2", "Hull"])
    xml = WORKBOOK.format(worksheet(["n", "town"], ["1", "Köln €"]))
    for content in (
        f'<meta http-equiv=Content-Type content="text/html; charset=iso-8859-1">{page}'.encode("cp1252"),
        f'<meta charset="cp1252">{page}'.encode("utf-8-sig"),
        f'<meta charset="utf-16">{page}',
        mhtml(charset="windows-1252", page=page),
        f'<?xml version="1.0" encoding="windows-1252"?>{xml}'.encode("cp1252"),
    ):
        assert read(tmp_path, content).rows[0] == ("1", "Köln €")
    wrong = f'<meta charset="utf-8">{page}'.encode("cp1252")
    assert "line 2 is not UTF-8" in read(tmp_path, wrong).error
    assert read(tmp_path, wrong, encoding="cp1252").rows[0] == ("1", "Köln €")


def test_several_tables_or_worksheets_need_sheet(tmp_path):
    rates = [["id", "amount"], ["7", "1.50"], ["8", "1.50"], ["9", "1.50"]]
    frames = "".join(
        f'<x:Name>{name}</x:Name>\n<x:WorksheetSource HRef="f_files/{page}.htm"/>'
        for name, page in (("S", "sheet001"), ("Fees &amp; rates", "sheet002"))
    )
    for content, name in (
        (TABLE + table(*rates), "2"),
        (WORKBOOK.format(SHEET + worksheet(*rates, name="Fees &amp; rates")), "Fees & rates"),
        (
            mhtml(f=f"{EXCEL}<!--{frames}-->", sheet001=TABLE, sheet002=table(*rates), tabstrip=table(["a", "b"])),
            "Fees & rates",
        ),
    ):
        assert pasted(read(tmp_path, content).error) == {"sheet": name}
        assert [len(read(tmp_path, content, sheet=sheet).rows) for sheet in (name, 1, "*")] == [3, 2, 5]
    hidden = "<WorksheetOptions><Visible>SheetHidden</Visible></WorksheetOptions>"
    content = WORKBOOK.format(worksheet(*rates, name="Old", after=hidden) + SHEET)
    found = read(tmp_path, content)
    assert (found.rows, "the sheet S was read, and not Old" in found.notes) == (ROWS, True)
    assert read(tmp_path, content, **pasted(found.notes)).notes == ""


def test_the_account_block_does_not_stand_in_for_a_table_with_no_rows(tmp_path):
    page = table(["Opening", "5.00"], ["Closing", "5.00"]) + table(["<th>day", "<th>text", "<th>amount"])
    assert "it has 2 sheets with data" in read(tmp_path, page).error
    assert read(tmp_path, page, sheet=2).headers == ["day", "text", "amount"]


def test_cells_of_excel_2003(tmp_path):
    styles = '<Styles><Style ss:ID="zip"><NumberFormat ss:Format="00000"/></Style></Styles>'
    rich = '<Cell><ss:Data ss:Type="String"><B>a</B>&#10;b</ss:Data><Comment><Data>note</Data></Comment></Cell>'
    sheet = worksheet(
        [cell("Stock", attributes='ss:MergeAcross="3"')],
        '<Row ss:Index="3">' + "".join(map(cell, ["area", "day", "n", "paid"])) + "</Row>",
        [
            cell("north", attributes='ss:MergeDown="1"'),
            cell("2031-03-05T00:00:00.000", "DateTime"),
            cell("0.30000000000000004", "Number"),
            cell("1", "Boolean"),
        ],
        [cell("731", "Number", 'ss:Index="3" ss:StyleID="zip"')],
        [rich, cell("2031-03-05T04:05:06.000", "DateTime", 'ss:MergeAcross="1"'), cell("#N/A", "Error")],
        ["south", cell("1899-12-31T09:30:00.000", "DateTime"), cell("1E3", "Number"), cell("0", "Boolean")],
    )
    found = read(tmp_path, WORKBOOK.format(styles + sheet))
    assert (found.headers, found.lines) == (["area", "day", "n", "paid"], [4, 5, 6, 7])
    assert found.rows == [
        ("north", "2031-03-05", "0.3", "true"),
        ("north", None, "00731", None),
        ("a\nb", "2031-03-05 04:05:06", None, "#N/A"),
        ("south", "09:30:00", "1000", "false"),
    ]


@pytest.mark.parametrize(
    ("title", "body"),
    [
        ("My Bank", table(["User", "<input>"], ["Password", "<input type=password>"])),
        ("My Bank", f"<form><input name=user></form>{TABLE}"),
        ("My Bank", "<a href=a>a</a>" * 3 + TABLE),
        ("Wartung", table(["Start", "Hilfe"], ["Wir sind bald", "wieder da"])),
        ("Hoppla", table(["Fehler:", "503"], ["Nummer:", "7731"])),
        ("Welcome", table(["<a href=a>Home</a>", "Help", "About"], ["a", "Please wait", "c"])),
        ("IIS 10.0 Detailed Error - 404.0", table(["<th>Module", "<th>Code"], ["Core", "2"])),
        ("My Bank", table(["Home", "Cards", "Help"], ["Note", "Your session has expired", "Goodbye"])),
        ("My Bank", table(["<th>Wartung"], ["Wir sind bald wieder da"])),
        ("My Bank", table(["<th>Name", "<th>Kennung"], ["Bitte", "<input>"])),
        ("502 Bad Gateway", table(["<th>Try later"])),
    ],
)
def test_a_login_or_error_page_is_refused_with_its_title(tmp_path, title, body):
    found = read(tmp_path, f"<!DOCTYPE html><html><head><title>{title}</title></head><body>{body}</body></html>")
    assert f"it is a web page ({title!r}), not a table" in found.error
    assert not found.rows


def test_a_table_on_a_web_page_loads_when_it_is_named(tmp_path):
    page = f"<title>Error rates</title>{table(['Home', 'Help'])}{TABLE}"
    assert read(tmp_path, page, **pasted(read(tmp_path, page).error)).rows == ROWS


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (f'{EXCEL}<frameset><frame src="my%20f_files/sheet001.htm"></frameset>', "points to my f_files/sheet001.htm"),
        (table(["Error", "Your session has ended"], ["Code", "440"]), "it is a web page"),
        (f"<rss><title>News</title><item><![CDATA[{TABLE}]]></item></rss>", "it is XML"),
        (TABLE[:-12], "cut short, inside a table"),
        (TABLE[:-8], "cut short, inside a table"),
        (mhtml(page=TABLE)[:-9], "cut short"),
        (mhtml(page=TABLE).replace("text/html", "text/csv"), "a MIME message with no web page"),
        (WORKBOOK.format(SHEET)[:-30], "cut short"),
        (WORKBOOK.format(worksheet(["A & B"])), "no name, line 1"),
        (WORKBOOK.format(worksheet(["A&nbsp;B"])), "line 1 is not valid XML (Entity 'nbsp' not defined"),
        (WORKBOOK.format(worksheet()), "it is empty"),
        ('<!DOCTYPE Workbook [<!ENTITY e "x">]>' + WORKBOOK.format(worksheet(["&e;"])), "entities are not read"),
        (WORKBOOK.format(worksheet(["a", "b"], ["1", '<Cell ss:Formula="=1+2"/>'])), "calculated, as in B2"),
        (WORKBOOK.format(worksheet(["a"], [cell("0", "Number", 'ss:Formula="=1"')])), "calculated, as in A2"),
        (EXCEL + table(["a", "b"], ["1", '<td x:num x:fmla="=1+2">']), "calculated, as in B2"),
        (table(["<td colspan=1000>a"] * 21), "the limit is 1,598"),
        (table(*[["<td colspan=1000>1"] * 19] * 300), "but is nearly empty"),
        ("<table><tr><td>" * 250, "nested more than 200 deep"),
    ],
    ids=range(18),
)
def test_markup_that_cannot_be_read_says_why(tmp_path, content, why):
    assert why in read(tmp_path, content).error


def test_a_long_table_whose_tags_are_never_closed(tmp_path, monkeypatch):
    monkeypatch.setattr("headrace.sources.files.formats.spool._BYTES_AT_ONCE", 500)
    rows = [(str(n), f"é{n}") for n in range(3000)]
    page = "<table><tr><th>n<th>s" + "".join(f"<tr><td><font>{n}<td><div>{s}" for n, s in rows) + "</table>"
    assert read(tmp_path, page).rows == rows
    assert read(tmp_path, mhtml("base64", page=page)).rows == rows


@pytest.mark.parametrize("size", [7, 23, 64])
def test_rows_are_whole_where_a_new_parser_takes_over(tmp_path, monkeypatch, size):
    monkeypatch.setattr("headrace.sources.files.formats.markup.html._BYTES_PER_PARSER", 0)
    monkeypatch.setattr("headrace.sources.files.formats.markup.book._BYTES_AT_ONCE", size)
    rows = [(str(n), f"é{n}") for n in range(40)]
    inner = table(["n", "s"], *([f"<!-- </tr> -->{n}", table([s])] for n, s in rows))
    found = read(tmp_path, "<html><body><div>" + table(["Bank"], [f"<center>{inner}</center>"], ["End"]) + "</div>")
    assert (found.rows, found.lines[-1], found.error) == (rows, 41, "")


def test_a_cell_past_the_limit_of_a_record(tmp_path, monkeypatch):
    monkeypatch.setattr("headrace.sources.files.formats.markup.table.MAX_RECORD_BYTES", 100)
    assert "the record at line 2 is longer" in read(tmp_path, table(["a", "b"], ["1", "x" * 200])).error


@pytest.mark.parametrize(
    ("start", "markup", "text"),
    [
        ("", "7.00<sup>1</sup>", "7.00^1"),
        ("", "1<sup>st</sup>", "1st"),
        ("", '<span style="display: none">0005</span>5.00', "5.00"),
        (EXCEL, "Long te<span style='display:none'>xt</span>", "Long text"),
        ("", '<input type="checkbox" value="on"><input value="7.00">', "7.00"),
        ("Statement for Ann<br>\n", "7.00", "7.00"),
    ],
)
def test_a_cell_holds_what_it_shows(tmp_path, start, markup, text):
    assert read(tmp_path, start + table(["id", "amount"], *ROWS, ["3", markup])).rows == [*ROWS, ("3", text)]


@pytest.mark.parametrize("attribute", ["hidden", 'style="display: none"'])
def test_a_hidden_row_is_rejected_until_it_is_kept(tmp_path, attribute):
    page = table(["id", "amount"], ["9", "0.00"], *ROWS).replace("<tr><td>9", f"<tr {attribute}><td>9")
    found = read(tmp_path, page)
    assert (found.rows, list(found.rejects)) == (ROWS, [2])
    assert read(tmp_path, page, **pasted(found.rejects[2])).lines == [2, 3, 4]
    assert read(tmp_path, EXCEL + page).lines == [2, 3, 4]


def test_the_row_in_which_pandas_names_its_index_belongs_to_the_header(tmp_path):
    frame = pd.DataFrame({"shop": ["Inn", "Bar"], "year": [2030, 2031], "n": [5, 6], "m": [7, 8]})
    for index in (["shop"], ["shop", "year"]):
        found = read(tmp_path, frame.set_index(index).to_html())
        assert (found.headers, found.rejects) == (["shop", "year", "n", "m"], {})
        assert found.rows == [("Inn", "2030", "5", "7"), ("Bar", "2031", "6", "8")]
