import pytest

from support.reading import raw

QUARTERS = ["Sales Q1", "Sales Q2", "Costs Q1", "Costs Q2"]
FIGURES = "North,1,2,3,4\nSouth,5,6,7,8\n"


@pytest.mark.parametrize("text", ["Ann,red\nBob,red\nCy,red\n", "red,Ann\nred,Bob\nred,Cy\n"])
def test_a_first_row_of_words_that_come_again_in_their_column_is_data(tmp_path, text):
    found = raw(tmp_path, text)
    assert (found.lines, "line 1 looks like data" in found.notes) == ([1, 2, 3], True)


def test_a_first_row_of_words_that_nothing_tells_apart_is_noted(tmp_path):
    text = "Ann,Oslo\nBob,Bern\nCy,Lima\n"
    assert "line 1 was taken for the header, though it is like the rows below it" in raw(tmp_path, text).notes
    assert raw(tmp_path, text, header=True).notes == ""


@pytest.mark.parametrize(
    "text",
    [
        "Name,Town\nAnn,Oslo\nBob,Bern\n",
        "wer,wo\nAnn,Oslo\nBob,Bern\n",
        "field,meaning\nfield,a part\nrow,a line\n",
        "Wer,Post\nWer,ann@example.org\nBob,bob@example.org\n",
    ],
)
def test_a_header_above_words_is_told_by_its_names_or_their_case(tmp_path, text):
    found = raw(tmp_path, text)
    assert (found.lines, found.notes) == ([2, 3], "")


@pytest.mark.parametrize(
    ("top", "names"),
    [
        (",Sales,,Costs,\nRegion,Q1,Q2,Q1,Q2\n", QUARTERS),
        ("Region,Sales,,Costs,\n,Q1,Q2,Q1,Q2\n", QUARTERS),
        (",Sales,Sales,Costs,Costs\nRegion,Q1,Q2,Q1,Q2\n", QUARTERS),
        ("Region,Sales,Sales,Costs,Costs\nRegion,Q1,Q2,Q1,Q2\n", QUARTERS),
        ("Our figures,,,,\n\nRegion,Sales,,Costs,\n,Q1,Q2,Q1,Q2\n", QUARTERS),
        (",2030,,2031,\nRegion,in,out,in,out\n", ["2030 in", "2030 out", "2031 in", "2031 out"]),
        ("Region,In,,Out,\n,2030,2031,2030,2031\n", ["In 2030", "In 2031", "Out 2030", "Out 2031"]),
        ("Region,Size,,,Rank\n,wide,high,deep,\n", ["Size wide", "Size high", "Size deep", "Rank"]),
    ],
)
def test_two_rows_of_names_are_one_header(tmp_path, top, names):
    found = raw(tmp_path, top + FIGURES)
    assert (found.headers, len(found.rows), found.rejects) == (["Region", *names], 2, {})
    assert "were taken for one header" in found.notes


@pytest.mark.parametrize(
    ("top", "rows"),
    [
        ("Our figures,,,,\nRegion,a,a,b,b\n", 2),
        ("Client:,Acme,,,\nRegion,a,b,a,c\n", 2),
        ("Region,a,b,c,d\nEast,n/a,n/a,,\n", 3),
        ("Region,a,a,b,b\nEast,n/a,n/a,n/a,n/a\n", 3),
    ],
)
def test_a_title_or_a_row_of_gaps_is_no_part_of_the_header(tmp_path, top, rows):
    found = raw(tmp_path, top + FIGURES)
    assert (found.headers[:2], len(found.rows)) == (["Region", "a"], rows)


def test_two_rows_of_names_above_words(tmp_path):
    found = raw(tmp_path, "id,Name,,Home,\n,first,last,street,city\n1,Ann,Lee,High St,Oslo\n2,Bob,Ray,Low St,Bern\n")
    assert found.headers == ["id", "Name first", "Name last", "Home street", "Home city"]


def test_the_three_rows_that_pandas_writes_for_columns_of_two_levels(tmp_path):
    found = raw(tmp_path, ",Sales,Sales,Costs,Costs\n,Q1,Q2,Q1,Q2\nRegion,,,,\n" + FIGURES)
    assert (found.headers, found.lines) == (["Region", *QUARTERS], [4, 5])


@pytest.mark.parametrize(
    ("text", "is_noted"),
    [
        ("English,German\ndog,Hund\nEnglish,Englisch\n", True),
        ("parent,child\nroot,parent\nparent,leaf\n", True),
        ("Ann,user\nBob,user\nCy,admin\n", True),
        ("Person,Vegan,Paid\nAnn,Vegan,\nBob,Vegan,Paid\nCy,,\n", False),
        ("Department,Manager\nSales,Ann\nIT,Bob\n", False),
        ("a,b\nx,y\nz,w\n", False),
    ],
)
def test_a_header_whose_words_are_like_its_values_stays_the_header(tmp_path, text, is_noted):
    found = raw(tmp_path, text)
    assert (found.headers, found.lines[0]) == (text.split("\n")[0].split(","), 2)
    assert ("header=False" in found.notes) == is_noted


@pytest.mark.parametrize(
    "text",
    [
        "name,address,,phone\nAnn,High St,Oslo,\nBob,Low St,Bern,555\nCy,Mid St,Rome,556\n",
        "name,,age,city\nAnn,Lee,,\nBob,Ray,30,Oslo\nCy,Fox,40,Bern\n",
        "name,score,score,note\nAnn,n/a,absent,\nBob,1,2,x\nCy,3,4,y\n",
        "id,name,,city\n,Ann,Lee,Oslo\n2,Bob,Ray,Bern\n3,Cy,Fox,Rome\n",
    ],
)
def test_a_first_row_with_gaps_is_data_under_an_empty_or_repeated_name(tmp_path, text):
    found = raw(tmp_path, text)
    assert (found.lines, found.notes) == ([2, 3, 4], "")


@pytest.mark.parametrize(
    "top",
    [
        "Stock list,Oslo,,,\n,a,b,c,d\n",
        "Acme Ltd,,Confidential,,\nRegion,a,b,a,c\n",
    ],
)
def test_a_title_of_two_cells_is_no_row_of_names(tmp_path, top):
    found = raw(tmp_path, top + FIGURES)
    assert (found.headers[1:3], found.lines) == (["a", "b"], [3, 4])
    assert "line 1 was taken for a title" in found.notes
