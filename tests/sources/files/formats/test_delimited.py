import csv
import io
import random

import pytest

from headrace.sources.files.formats import content
from support.reading import raw, typed

CLEAN = "item,price,day\nnut,12.50,2031-03-25\nhex bolt,1200.00,2031-04-02\nwasher,0.05,2031-04-30\n"
SAVED_AS = {
    "title": "Price list, spring\n\n" + CLEAN,
    "padded title": "Price list,,\nprinted today,,\n,,\n" + CLEAN,
    "title as wide as the table": "Prices of: spring,made by Ann,2031-05-01\n\n" + CLEAN,
    "comments": "# made by a script\n# do not edit\n" + CLEAN,
    "empty rows": "\n\n" + CLEAN.replace("\n", "\n\n , ,\n"),
    "no last line end": CLEAN.strip(),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("day,", "day"),
    "empty margin": "," + CLEAN.replace("\n", "\n,"),
    "upper-case padded header": CLEAN.replace("item,price,day", " ITEM,Price  ,DAY"),
    "mark": "\ufeff" + CLEAN,
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr cr lf": CLEAN.replace("\n", "\r\r\n"),
    "pipes": CLEAN.replace(",", "|"),
    "hashes": CLEAN.replace(",", "#"),
    "space after": CLEAN.replace(",", ", ").replace("hex bolt", '"hex bolt"'),
    "spaces around": CLEAN.replace(",", "  | "),
    "aligned": CLEAN.replace(",", "   ;"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "single quotes": "".join("'" + line.replace(",", "','") + "'\n" for line in CLEAN.splitlines()),
    "currency": CLEAN.replace("12.50", "£12.50").replace("1200.00", '"£1,200.00"').replace(",0.05", ",£0.05"),
}
WITH_OTHER_ROWS = {
    "totals": (CLEAN + "Total,1212.55,\n", {5: "the row holds the totals"}),
    "totals and a note": (
        CLEAN + ',,\nTOTAL:,"1,212.55",\nall net,,\n',
        {6: "the row holds the totals", 7: "the row is a note below the table"},
    ),
    "source": (CLEAN + "Source: our own count,,\n", {5: "the row is a note below the table"}),
    "units": (CLEAN.replace("day\n", "day\n,EUR,\n"), {2: "the row belongs to the header: it holds units, or a rule"}),
    "fence": (f"```csv\n{CLEAN}```", {6: "the row is a note below the table"}),
    "markdown": (
        "".join(
            f"| {line.replace(',', ' | ')} |\n" for line in CLEAN.replace("day\n", "day\n---,---,---\n").splitlines()
        ),
        {2: "the row belongs to the header: it holds units, or a rule"},
    ),
    "joined files": (CLEAN.replace("washer", "\ufeffitem,price,day\nwasher"), {4: "the row repeats the header"}),
    "pages": (
        CLEAN.replace("washer", "Price list of spring page 2,,\nitem,price,day\nwasher"),
        {4: "the row is a title", 5: "the row repeats the header"},
    ),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_f11_a_file_as_people_save_it_is_the_clean_file(tmp_path, way):
    columns, found = typed(tmp_path, SAVED_AS[way])
    assert (columns, found.rejected) == (typed(tmp_path, CLEAN)[0], 0)


@pytest.mark.parametrize("way", WITH_OTHER_ROWS)
def test_rows_that_are_not_data_are_set_aside(tmp_path, way):
    text, rejects = WITH_OTHER_ROWS[way]
    columns, found = typed(tmp_path, text)
    assert columns == typed(tmp_path, CLEAN)[0]
    assert {reject["line"]: reject["reason"] for reject in found.first_rejects} == rejects


@pytest.mark.parametrize(
    "text",
    [
        "firm,sales\nShell,300\nBP,200\nTotal,250\n",
        "name,city\nAnn,Oslo\nBob,Bern\nCy,\n",
        "name,weight\nAnn,n/a\nBob,5\nCy,7\n",
        "name,size\nAnn,XL\nBob,8\nCy,9\n",
    ],
)
def test_data_that_resembles_totals_notes_or_units_stays(tmp_path, text):
    found = raw(tmp_path, text)
    assert (len(found.rows), found.rejects) == (3, {})


def test_a_first_row_of_values_is_no_header_unless_the_user_says_so(tmp_path):
    text = "1,Ann,2.5\n2,Bob,3.5\n"
    found = raw(tmp_path, text)
    assert (found.headers, len(found.rows)) == (["column_1", "column_2", "column_3"], 2)
    assert "line 1 looks like data" in found.notes
    assert raw(tmp_path, text, header=True).headers == ["1", "Ann", "2.5"]
    assert raw(tmp_path, "Ann,Oslo\nBob,Bern\n", header=False).rows == [("Ann", "Oslo"), ("Bob", "Bern")]
    assert raw(tmp_path, "land,2030,2031\nNO,5,6\n").headers == ["land", "2030", "2031"]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ('id,size\n1,5" nail\n2,"a ""b"" c"\n', [("1", '5" nail'), ("2", 'a "b" c')]),
        ('id,say\n1,"a \\"b\\", c"\n2,"d \\"e\\""\n', [("1", 'a "b", c'), ("2", 'd "e"')]),
        ('id,path\n1,"C:\\dir\\"\n2,"D:\\"\n', [("1", "C:\\dir\\"), ("2", "D:\\")]),
        ('id,n\n1,""\n2,\n3, x \n', [("1", ""), ("2", None), ("3", " x ")]),
        ("price\n12,50\n3,25\n", [("12,50",), ("3,25",)]),
        ("name\nLee, Ann\nDoe, Bob\nCy\n", [("Lee, Ann",), ("Doe, Bob",), ("Cy",)]),
        (
            "remark\nIt came late, and was broken.\nAll was just as we hoped.\n",
            [("It came late, and was broken.",), ("All was just as we hoped.",)],
        ),
        ('"a";"b"\n"r1";1;2\n"r2";3;4\n', [("r1", "1", "2"), ("r2", "3", "4")]),
        ("[id],[name]\n1,Ann\n", [("1", "Ann")]),
        ("<id>,<name>\n1,Ann\n", [("1", "Ann")]),
        ("id,name\n", []),
        ("id,,\n1,a,b\n2,c,d\n", [("1", "a", "b"), ("2", "c", "d")]),
        ("name,city\n\nAnn,Oslo\nBob,Bern\n", [("Ann", "Oslo"), ("Bob", "Bern")]),
        ("Amounts\n\namount\n1\n2\n", [("1",), ("2",)]),
    ],
)
def test_values_are_as_the_file_has_them(tmp_path, text, rows):
    found = raw(tmp_path, text)
    assert (found.rows, found.rejects, found.error) == (rows, {}, "")


def test_lines_are_counted_through_titles_gaps_and_quoted_line_ends(tmp_path):
    found = raw(tmp_path, 'Stock\n\nid,n\n1,"a\nb"\n\n2\n3,c\n\n\n4,d,e\n5,f\n')
    assert (found.lines, list(found.rejects)) == ([4, 8, 12], [7, 11])


def test_spaces_as_the_delimiter_must_be_named(tmp_path):
    assert "read as one column" in raw(tmp_path, "x y\n1 2\n3 4\n").notes
    assert raw(tmp_path, "x y\n1 2\n", delimiter=" ").rows == [("1", "2")]


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("", "it is empty"),
        ("\n ,\n", "it is empty"),
        ("<html><body>a,b\n1,2</body></html>", "it is a web page"),
        ('<?xml version="1.0"?>\n<rows><row a="1"/></rows>', "it is XML"),
        ("<Error><Code>AccessDenied</Code></Error>", "it is XML"),
        (b"%PDF-1.7\n1 0 obj", "it is a PDF document"),
        (b"\x89PNG\r\n\x1a\n\0\0", "it is an image"),
        (bytes(range(1, 256)) * 4, "it is binary data"),
        ("a,b\n1,2\n3,4\n5,6\n".encode("utf-16-le"), 'encoding="utf-16-le"'),
        ("Access denied.", "prose"),
        ("Not Found\n", "prose"),
        ("Dear Ann,\n\nThanks for the figures, which came today.\nWe will look at them next week.\n\nBob\n", "prose"),
        ("Notes\n\nWe met on Monday and agreed on little.\nThe next meeting is in May or June.\n", "prose"),
        (
            "It was late, and the shop had closed for the day.\nWe went home, as there was nothing else to do.\n",
            "prose",
        ),
        ('id,n\n1,a\n2,"b', "cut short, in line 3"),
        ("id,n\n1,é".encode()[:-1], "line 2 is not UTF-8"),
    ],
)
def test_what_is_no_table_says_why(tmp_path, text, why):
    assert why in raw(tmp_path, text).error


def random_table(rng):
    pieces = ["a", "bc", "é", "水", "7", "x y", ",", ";", "\t", "|", '"', "'", "\n", "\r\n", "\\"]
    header = [f"name{place}" for place in range(rng.randint(2, 6))]

    def value():
        return "v" + "".join(rng.choices(pieces, k=rng.randint(0, 4))) + "w" if rng.random() < 0.9 else None

    return header, [(f"r{row}", *(value() for _ in header[1:])) for row in range(rng.randint(1, 40))]


def test_random_tables_in_random_dialects_read_back(tmp_path, monkeypatch):
    for seed in range(500):
        rng = random.Random(seed)
        monkeypatch.setattr(content, "BATCH_BYTES", rng.randint(4200, 4400))
        header, rows = random_table(rng)
        rows *= rng.choice([1, 1, 20])
        ending, delimiter = rng.choice(["\n", "\r\n", "\r"]), rng.choice(",;\t|")
        quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        text, lines = rng.choice(["", f"A title{ending}{ending}"]), []
        for row in [header, *rows]:
            line = io.StringIO()
            csv.writer(line, delimiter=delimiter, quoting=quoting).writerow(row)
            lines.append(len(text.splitlines()) + 1)
            text += line.getvalue()[:-2] + ending * rng.choice([1, 1, 1, 2])
        text = text.removesuffix(rng.choice(["", ending]))
        found = raw(tmp_path, text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"])))
        assert (found.error, found.rejects, found.headers) == ("", {}, header), seed
        assert (found.rows, found.lines) == (rows, lines[1:]), seed


@pytest.mark.parametrize(
    "text",
    [
        "ann@example.org,Ann\nbob@example.org,Bob\n",
        "INV-001,Ann,\nINV-002,Bob,5\n",
        "https://example.org/a\nhttps://example.org/b\n",
        "09:30,opening\n10:15,talk\n",
        "Ann,+44 20 7946 0001\nBob,+44 20 7946 0002\n",
    ],
)
def test_a_first_row_of_addresses_or_codes_like_those_below_is_data(tmp_path, text):
    assert raw(tmp_path, text).lines == [1, 2]


@pytest.mark.parametrize(
    "text",
    ["shop,FY2030,FY2031\nA,1,2\nB,3,4\n", "# of items,name\nn/a,x\n5,y\n", "day,09:00,10:00\nMon,a,b\nTue,c,d\n"],
)
def test_names_that_look_like_codes_or_comments_are_a_header(tmp_path, text):
    assert raw(tmp_path, text).lines == [2, 3]


@pytest.mark.parametrize("comments", ["# made today, by Ann\n# do not edit\n", "# x\n# made today, by Ann\n"])
def test_comments_that_hold_the_delimiter_are_no_header(tmp_path, comments):
    found = raw(tmp_path, comments + "id,name\n1,a\n2,b\n")
    assert (found.headers, found.lines) == (["id", "name"], [4, 5])


def test_one_column_whose_values_all_hold_a_comma(tmp_path):
    found = raw(tmp_path, "name\nLee, Ann\nRay, Bob\n")
    assert (found.headers, found.rows) == (["name"], [("Lee, Ann",), ("Ray, Bob",)])


@pytest.mark.parametrize(
    "line",
    [
        "2031-03-02 10:00:00,123 - app - INFO - started",
        "[2031-03-02T10:00:00Z] ERROR: failed",
        '192.0.2.1 - - [02/Mar/2031:10:00:00 +0000] "GET /a HTTP/1.1" 200 5',
        "Mar  2 10:00:00 mill cron[12]: ran",
    ],
)
def test_every_line_of_a_log_is_a_row(tmp_path, line):
    lines = [line + ", twice", line, line + "; a, b, c"]
    assert raw(tmp_path, "\n".join(lines)).rows == [(each,) for each in lines]


@pytest.mark.parametrize(
    "text", ["firm,sales\nNord,100\nSud,50\nTotal,210\n", "state,farms,acres\nOhio,(D),(D)\nIowa,5,6\nUtah,7,8\n"]
)
def test_data_that_resembles_totals_or_units_is_loaded(tmp_path, text):
    assert raw(tmp_path, text).lines == [2, 3, 4]


def test_quotes_are_text_in_a_file_of_tabs_that_never_quotes(tmp_path):
    titles = ['"Go" she said', '"Unclosed', "Plain", 'The 12"', '"Whole"']
    text = "id\ttitle\n" + "".join(f"a\t{title}\n" for title in titles)
    assert raw(tmp_path, text).rows == [("a", title) for title in titles]


def test_late_stray_quotes_between_tabs_do_not_join_rows_in_silence(tmp_path):
    found = raw(tmp_path, "id\ttitle\tn\n" + "1\tplain\t1\n" * 20_000 + '2\t"a\t1\n3\tb"\t1\n4\t"c\nd"\t1\n')
    assert "the quoted value in line 20002 looks like several rows" in found.notes


def test_a_late_comma_in_one_column_is_part_of_its_value(tmp_path):
    assert raw(tmp_path, "name\n" + "Ann\n" * 50_000 + "Ray, Bob\n").rows[-1] == ("Ray, Bob",)


def test_a_lone_line_with_figures_is_a_row(tmp_path):
    assert raw(tmp_path, "2031-03-02,nut,5\n").rows == [("2031-03-02", "nut", "5")]


@pytest.mark.parametrize(
    ("values", "numbers"),
    [
        ('"3,49"\nb,4', ["3.49", "4.00"]),
        ('"12,5"\nb,"1,5"', ["12.5", "1.5"]),
        ('"310,75"\nb,"1,5"', ["310.75", "1.50"]),
    ],
)
def test_quoted_prices_in_a_file_of_commas_are_numbers(tmp_path, values, numbers):
    assert typed(tmp_path, f"item,price\na,{values}\n")[0]["price"] == ("numeric", numbers)


def test_a_title_above_a_line_with_a_figure_is_not_the_header_of_one_column(tmp_path):
    found = raw(tmp_path, "Statement\nAccount:,1234,\nDate,Text,Amount\n2031-05-13,ATM,60.25\n2031-05-14,Shop,27.90\n")
    assert (found.headers, found.lines) == (["Date", "Text", "Amount"], [4, 5])


def test_a_comma_in_one_of_many_comments_does_not_hide_the_delimiter(tmp_path):
    comments = "# -----\n# Account: Acme, Inc\n# -----\n# All users\n# Start: 20310301\n"
    found = raw(tmp_path, comments + "channel,users\nDirect,120\nSearch,341\n")
    assert (found.headers, found.lines) == (["channel", "users"], [7, 8])
