"""Where a table starts and ends, in text and in sheets."""

import csv
import io

import pytest
from openpyxl import Workbook

from headrace import Files
from headrace.sources.files.formats import content
from support.reading import pasted, raw, suggested, typed

USERS = "# Start date: 20310301\nNth day,Users\n0000,10\n0001,12\n0002,9\n"
REVENUE = "# Start date: 20310301\nNth day,Revenue\n0000,400\n0001,550\n"
PAGES = '# -----\n# Pages\n# -----\n\nPage,Views,Bounces\n/,"1,237",45%\n/a,311,5%\n,"1,548",40%\n'
DAYS = 'Day Index,Views\n3/1/31,51\n3/2/31,52\n3/3/31,53\n3/4/31,54\n,"1,548"\n'
MOVES = (
    "Date,Text,Out,In,Balance\n08 May 2031,ATM,60,0,940\n09 May 2031,Shop,27.9,0,912.1\n10 May 2031,Pay,0,100,1012.1\n"
)


@pytest.fixture(params=["text", "sheet"])
def read(request, tmp_path):
    def as_sheet(text, **options):
        book, file = Workbook(), io.BytesIO()
        for row in csv.reader(io.StringIO(text)):
            book.active.append([cell or None for cell in row])
        book.save(file)
        return raw(tmp_path, file.getvalue(), "f.xlsx", **options)

    return as_sheet if request.param == "sheet" else lambda text, **options: raw(tmp_path, text, **options)


@pytest.mark.parametrize(
    ("text", "tables"),
    [
        (f"{USERS}\n{REVENUE}", {2: [3, 4, 5], 8: [9, 10]}),
        (f"{USERS}Nth day,Revenue\n0000,400\n", {2: [3, 4, 5], 6: [7]}),
        (f"{USERS}\n{MOVES}\n{REVENUE}", {2: [3, 4, 5], 7: [8, 9, 10], 13: [14, 15]}),
        (f"{MOVES}\nKind,Sum\nFees,3\nInterest,4\n", {1: [2, 3, 4], 6: [7, 8]}),
        (f"{MOVES}Day,Payee,Debit,Credit,Left\n2031-06-01,Inn,1,2,3\n", {1: [2, 3, 4], 5: [6]}),
        (f"Land,Users\nUS,9\nDE,5\nFR,4\nUK,3\n\n{MOVES}", {1: [2, 3, 4, 5], 7: [8, 9, 10]}),
        ("id,name,n\n1,Ann,5\nn,id,name\n6,2,Bob\n", {1: [2], 3: [4]}),
        ("name,town\nAnn,Oslo\ntown,name\nBern,Bob\n", {1: [2], 3: [4]}),
        ("name,town\nAnn,Oslo\n\nitem,price\nnut,5\n", {1: [2], 4: [5]}),
    ],
)
def test_several_tables_are_refused_and_each_loads_alone(read, text, tables):
    error = read(text).error
    assert [line for option, line in suggested(error) if option == "starts_at"] == list(tables)
    for line, lines in tables.items():
        found = read(text, starts_at=line)
        assert (found.error, found.lines) == ("", lines)
        assert found.headers == text.split("\n")[line - 1].split(",")


def test_the_total_below_each_table_is_no_row_of_it(read):
    text = f"{PAGES}\n{DAYS}"
    found = read(text, **pasted(read(text).error))
    assert (found.error, found.lines, found.rejects) == ("", [6, 7], {8: "the row holds the totals"})
    found = read(text, starts_at="Day Index")
    assert (found.error, found.lines, found.rejects) == ("", [11, 12, 13, 14], {15: "the row holds the totals"})


@pytest.mark.parametrize("name", ["Revenue", "revenue"])
def test_a_name_finds_the_header_and_not_a_title_or_a_summary(read, name):
    found = read(f"Revenue\n\nRevenue,950\n\n{USERS}\n{REVENUE}", starts_at=name)
    assert (found.headers, found.rows) == (["Nth day", "Revenue"], [("0000", "400"), ("0001", "550")])


def test_a_start_that_the_file_lacks_is_refused(read):
    assert "no header in it has the name 'Cost'" in read(USERS, starts_at="Cost").error
    assert "it ends before line 9" in read(USERS, starts_at=9).error


@pytest.mark.parametrize("rows", [*range(583, 590), 3000])
def test_a_table_may_end_and_the_next_begin_in_any_block(tmp_path, monkeypatch, rows):
    monkeypatch.setattr(content, "BATCH_BYTES", 4150)
    text = USERS + "0003,7\n" * rows + "\n" + REVENUE + "0002,8\n" * 2000
    assert suggested(raw(tmp_path, text).error) == [("starts_at", 2), ("starts_at", rows + 8)]
    assert raw(tmp_path, text, starts_at=2).lines == list(range(3, rows + 6))
    for start in (rows + 8, "Revenue"):
        assert raw(tmp_path, text, starts_at=start).lines == list(range(rows + 9, rows + 2011))


@pytest.mark.parametrize(
    "above",
    [
        "Account Number:,1234567890,SGD,,\nAccount Type:,Plus,,,\nPeriod:,01 May 2031 To 31 May 2031,,,\n",
        "Account,1234567890,Currency,SGD,Plus\n",
        'Description,,Summary Amt.\nBeginning balance,,"1,000.00"\nTotal credits,,100\nTotal debits,,87.9\n\n',
        "Account,Checking\nOpening balance,1000\nClosing balance,1012.1\n\n",
        "Account,From,To\n123,2031-05-01,2031-05-31\n\n",
        "Export,made on 1 June\n\nBank,North\nHolder,Ann Lee\nPeriod,May\nCurrency,EUR\nOrder,newest first\n\n",
        "Holder,Ann Lee\nAccount,12345678\nSort code,123456\nBranch,12\n\n",
        "Statement,Checking\nAccount,123\nMoney in,100\nMoney out,87.9\nFees,0\nClosing balance,1012.1\n\n",
        "Report,Sales,draft\nFilter,Region,North\nFilter,Year,All\n\n",
        "#version,1.2,beta\n#rows,3,checked\n#columns,5,checked\n",
    ],
)
def test_a_summary_above_the_transactions_is_a_title(read, above):
    found = read(above + MOVES)
    assert (found.headers[:2], len(found.rows), found.rejects, found.error) == (["Date", "Text"], 3, {}, "")


@pytest.mark.parametrize(
    "below",
    [
        "\nOpening balance,1000\nClosing balance,1012.1",
        ",,,,\nOpening balance,,,,1000\nTotal debits,,87.9,,\nClosing balance,,,,1012.1\n",
        "\nSummary,,,,\nFees,3,,,\nTotal,12.1,,,\nInterest,1,,,\n",
        ",Closing balance,,,1012.1\n",
        "\nCurrency:,SGD,,,\nRate:,1.5,,,\n",
        "\n\nDate downloaded 03/27/2031 3:00 pm",
    ],
)
def test_a_summary_below_the_transactions_is_a_note(read, below):
    found = read(MOVES + below)
    assert (found.error, found.lines) == ("", [2, 3, 4])
    assert found.rejects
    assert all("a note below the table" in reason or "a balance" in reason for reason in found.rejects.values())


@pytest.mark.parametrize(
    "top",
    [
        "Stock,,\n\nitem,in,out\n",
        "Account:,123,\nPage 1,,\nitem,in,out\n",
        "item,Stock,\n,in,out\n",
        "item,in,out\n,kg,kg\n",
    ],
)
def test_pages_that_repeat_their_titles_and_header_are_one_table(read, top):
    found = read("\n".join(top.replace("Page 1", f"Page {page}") + "nut,1,2\nbolt,3,4\n" for page in range(1, 4)))
    assert (found.error, found.rows) == ("", [("nut", "1", "2"), ("bolt", "3", "4")] * 3)


def test_repeated_headers_count_against_no_limit(project):
    project.write("f.csv", "item,n\nnut,1\n" * 30)
    assert project.load(Files("f.csv")).added == 30


@pytest.mark.parametrize(
    "text",
    [
        "name,n\nAnn,1\n\nBob,n/a\nCy,3\n",
        "name,town\nAnn,Oslo\n\nBob,Bern\n\nCy,Lima\n",
        'name,n\n"Ann\nLee",1\nBob,absent\nCy,3\n',
        "name,n\nAnn,1\nBob,2\n\nCy,absent\n",
    ],
)
def test_a_row_of_words_is_not_always_a_header(read, text):
    found = read(text)
    assert (found.error, len(found.rows)) == ("", 3)


def test_three_rows_of_a_header_in_which_one_level_says_nothing(tmp_path):
    text = "Price,Close,Volume\nTicker,ABC,ABC\nDate,,\n2031-03-25,10.5,100\n2031-03-26,10.7,200\n"
    types = {name: type_ for name, (type_, _) in typed(tmp_path, text)[0].items()}
    assert types == {"date": "date", "close": "numeric", "volume": "bigint"}
    both = text.replace("Volume", "Close").replace("ABC\n", "XYZ\n")
    assert raw(tmp_path, both, starts_at=1).headers == ["Date", "ABC", "XYZ"]


def test_a_header_with_more_names_than_any_row_has_values(tmp_path):
    found = raw(tmp_path, "id,n,note,more\n1,5\n2,6\n")
    assert (found.rows, found.rejects) == ([("1", "5", None, None), ("2", "6", None, None)], {})
    assert "its header has 4 names, and its rows 2 values" in found.notes


@pytest.mark.parametrize("title", ["", "Card,,\n\n"])
def test_the_reason_for_a_value_in_an_unnamed_last_column_names_the_option_that_loads_it(read, title):
    text = title + "Shop,Amount,\nInn,67.40,\nCafe,8.99,\nPayment,100.00,CR\nCafe,3.10,\n"
    [reason] = read(text).rejects.values()
    found = read(text, **pasted(reason))
    assert ([row[2] for row in found.rows], found.rejects) == ([None, None, "CR", None], {})


def test_balances_and_summaries_load_with_the_option_that_their_reasons_name(read):
    header, moves = MOVES.split("\n", 1)
    text = (
        f"{header}\n,Opening balance,,,1000\n{moves}Balance carried forward,,,,1012.1\n"
        f"{header}\nBalance brought forward,,,,1012.1\n{moves}"
        "Total debits,,175.8,,\n\nRate:,1.5,,,\nEnd of report,,,,\n"
    )
    found = read(text)
    assert found.lines == [3, 4, 5, 9, 10, 11]
    assert all(pasted(found.rejects[line]) == {"totals": "keep"} for line in (2, 6, 8, 12, 14))
    assert list(read(text, totals="keep").rejects) == [7, 15]


def test_balances_count_against_no_limit(project):
    project.write("f.csv", MOVES + "Closing balance,,,,1012.1\n2031-06-01,Inn,1,0,9\n" * 30)
    assert project.load(Files("f.csv")).added == 33


@pytest.mark.parametrize(
    "text",
    [
        "ref,memo,date,amount\n,Opening balance,2031-03-01,1000\n101,Rent,2031-03-02,-811\n102,Pay,2031-03-03,20\n",
        "code,account,debit,credit\n1000,Bank,461,\n2000,Loan,,120\n,Opening Balance Equity,,341\n",
        "id,name,amount\n1,Ann,12\n2,Bob,31\n\nguest,Ed,3\n",
        "id,n,amount\n1,2,12\n2,3,31\n3,1,7\n4,1,8\n,9,90\n",
        "name,n\nAnn,1\nBob,2\n\nMean,3\n",
        "tag,uses,note\n#a,1,x\n#b,2,y\n#new,,\n",
        "label,value\nName:,Ann\nCity:,Rome\n\nAge:,31\nPet:,cat\n",
    ],
)
def test_rows_that_only_resemble_balances_or_notes_are_data(read, text):
    found = read(text)
    assert (found.error, found.rejects, len(found.rows)) == ("", {}, len(text.replace("\n\n", "\n").splitlines()) - 1)


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("Total,,478\n", ""),
        ("Grand Total,,478\n", ""),
        (",,478\n", ""),
        ("Channel total,,478\n", ""),
        ("", "Total,-,478\n"),
        ("", "Account Total,--,478\n"),
        ("", "Total: Campaigns, --,478\nTotal: Search, --,461\n"),
        ("", "Total,,478\nAverage,,159.3\n"),
        ("*****,*****,*****\n", "*****,*****,*****\n"),
    ],
)
def test_the_totals_and_rules_of_a_report_are_no_rows(read, above, below):
    found = read(f"id,name,views\n{above}a,One,120\nb,Two,341\nc,Three,17\n{below}")
    assert (found.error, [row[0] for row in found.rows]) == ("", ["a", "b", "c"])


def test_a_first_row_called_total_that_has_gaps_and_is_no_sum_is_refused(read):
    text = "id,name,views\nTotal,,900\na,One,120\nb,Two,341\n"
    assert read(text, **pasted(read(text).error)).lines == [3, 4]


def test_a_rule_of_stars_is_no_header(read):
    assert read(f"A Bank,,,,\n\n{'****,' * 4}****\n{MOVES}").lines == [5, 6, 7]


def test_a_table_of_one_row_above_one_with_the_same_names_is_no_title(read):
    error = read(f"Pending\nDate,Text,Out\n11 May 2031,Inn,3\n\nPosted\n{MOVES}").error
    assert suggested(error)[:2] == [("starts_at", 2), ("starts_at", 6)]


@pytest.mark.parametrize(
    "text", ["name,n\nAnn,1\n\nBob,absent\nCy,3\n", "Guests,,\n\nid,name,n\n1,Ann,1\n2,Bo,2\nold,Bob,absent\n4,Cy,3\n"]
)
def test_the_user_may_say_that_it_is_all_one_table(read, text):
    found = read(text, **pasted(read(text).error.partition("all one table")[2]))
    assert (found.error, found.rejects, found.rows[-1][-1]) == ("", {}, "3")


def test_headings_with_gaps_above_a_full_row_of_names_are_a_title(read):
    found = read("Details,,Values\nid,name,amount\n1,Ann,2.50\n2,Bo,3.75\n")
    assert (found.headers, found.lines) == (["id", "name", "amount"], [3, 4])


@pytest.mark.parametrize(
    ("text", "headers", "lines"),
    [
        (",0,1,2\n0,5,7,9\n1,6,8,4\n", ["column_1", "0", "1", "2"], [2, 3]),
        ("shop,1,2,3\nInn,5,7,9\nBar,6,8,4\n", ["shop", "1", "2", "3"], [2, 3]),
        (",Sales,Sales\n,Q1,Q2\nshop,,\nInn,5,7\nBar,6,8\n", ["shop", "Sales Q1", "Sales Q2"], [4, 5]),
        ("-----,-----\nshop,n\nInn,5\nBar,6\n", ["shop", "n"], [3, 4]),
        ("Sales of the shops in March\n\nshop\nInn\nBar\n", ["shop"], [4, 5]),
        ("page,views,stay\n/,121,00:01:10\n/a,317,00:02:00\nTotal,438,00:01:46\n", ["page", "views", "stay"], [2, 3]),
    ],
)
def test_headers_and_totals_as_pandas_and_report_writers_leave_them(read, text, headers, lines):
    found = read(text)
    assert (found.error, found.headers, found.lines) == ("", headers, lines)


def test_a_short_table_between_a_title_and_a_long_disclaimer_has_its_columns(tmp_path):
    disclaimer = '"This is for your own use,"\n"and for nobody else."\n\n"Prices lag."\n\nPrinted on 1 June\n'
    found = raw(tmp_path, f"Brokerage\n\n{MOVES}\n\n{disclaimer}")
    assert (found.headers, len(found.rows)) == (["Date", "Text", "Out", "In", "Balance"], 3)
    assert set(found.rejects.values()) == {"the row is a note below the table"}


def test_a_statement_with_no_transactions_has_its_header(read):
    found = read("Account:,123,SGD,,\nType:,Plus,,,\nDate,Text,Out,In,Balance\n")
    assert (found.error, found.headers[:2], found.rows) == ("", ["Date", "Text"], [])


def test_the_earlier_sections_of_a_brokers_file_are_no_title(read):
    about = "Statement,Header,Field,Value\nStatement,Data,Broker,North\nStatement,Data,Title,Activity\n"
    trades = "Trades,Header,Kind,Symbol,Day,Units,Price,Fee,Net\n" + "Trades,Data,Order,ABC,2031-03-25,2,5,1,11\n" * 9
    assert suggested(read(about + trades).error)[:2] == [("starts_at", 1), ("starts_at", 4)]
    assert read(about + trades, starts_at=4).lines == list(range(5, 14))


def test_a_second_table_of_words_is_told_by_its_usual_names(read):
    staff = "Name,Team\nAnn,Sales\nBob,Support\n\n"
    assert suggested(read(staff + "Region,City\nNorth,Leeds\n").error)[:2] == [("starts_at", 1), ("starts_at", 5)]
    assert read(staff + "Product Manager,Kansas City\nCy,Legal\n").lines == [2, 3, 5, 6]


@pytest.mark.parametrize(
    ("text", "headers", "lines"),
    [
        ("Cases,,,\n\nland,2031-03-01,2031-03-02,2031-03-03\nChad,1,2,4\n", ["land", "2031-03-01"], [4]),
        ("Export of March\n\n2031-03-13,ATM,-60\n2031-03-14,Shop,-27.9\n", ["column_1", "column_2"], [3, 4]),
        ("Report: sales,Owner: Ann\n\nname,town\nAnn,Oslo\nBob,Bern\n", ["name", "town"], [4, 5]),
        (",Stock,,\n,item,in,out\n,nut,1,2\n,bolt,3,4\n", ["item", "in"], [3, 4]),
        ("Question:,Answer\n\nPet,cat\nTown,Oslo\n", ["Question:", "Answer"], [3, 4]),
        ("Q1: name,Q2: age\nAnn,old\nBob,31\nCy,44\n", ["Q1: name", "Q2: age"], [2, 3, 4]),
        ("name,,age\nAnn,Lee,old\nBob,Ray,30\nCy,Fox,40\n", ["name", "column_2"], [2, 3, 4]),
        (",in,out\nAnn,n/a,n/a\nBob,1,2\nCy,3,4\n", ["column_1", "in"], [2, 3, 4]),
        ("Ann,1\nBob,absent\nCy,3\nDi,4\n", ["column_1", "column_2"], [1, 2, 3, 4]),
    ],
)
def test_a_title_is_told_from_a_header_and_from_data(read, text, headers, lines):
    found = read(text)
    assert (found.error, found.headers[:2], found.lines) == ("", headers, lines)


@pytest.mark.parametrize(
    "text",
    [
        "day,text,amount\nDeposits,,\n2031-03-13,Pay,250\nCard payments,,\n2031-03-14,Shop,-27.9\n",
        ",day,amount\nPower Co,,\n,2031-03-13,43.17\nLandlord,,\n,2031-03-14,811\n",
        ",id,amount,Beginning Balance,Ending Balance\n,,,$12.00,\n,71,$20.00,,\n,,,,$32.00\n,72,$4.00,,\n",
    ],
)
def test_headings_and_balances_with_no_date_or_id_are_rejected_until_they_are_kept(read, text):
    found = read(text)
    assert (found.lines, list(found.rejects)) == ([3, 5], [2, 4])
    assert read(text, **pasted(found.rejects[2])).lines == [2, 3, 4, 5]


def test_an_id_with_no_values_is_no_heading(read):
    assert read("id,name,n\n1,Ann,5\n2,,\nA3,,\n4,Di,1\n").lines == [2, 3, 4, 5]
