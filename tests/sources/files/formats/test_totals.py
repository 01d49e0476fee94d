import random

import pytest

from headrace.sources.files.formats import content
from support.reading import raw

SUBTOTAL, TOTALS = "the row holds a subtotal", "the row holds the totals"
REPORT = "area,town,sales\nNorth,Leeds,10.50\nNorth,York,20\n{},30.50\nSouth,Bath,1\nSouth,Deal,2\n{},3\n{},33.50\n"


@pytest.mark.parametrize(
    "labels",
    [
        ("Subtotal,", "Sub-total,", "Total,"),
        ("North Total,", "South Total,", "Grand Total,"),
        ("Total North,", "Total South,", "TOTAL:,"),
        ("North,Subtotal", "South,Subtotal", ",Total"),
        (",Total", ",Total", "Total,"),
        ("North Ergebnis,", "South Ergebnis,", "Gesamtergebnis,"),
    ],
)
def test_subtotals_are_set_aside(tmp_path, labels):
    found = raw(tmp_path, REPORT.format(*labels))
    assert (found.lines, found.rejects, found.notes) == ([2, 3, 5, 6], {4: SUBTOTAL, 7: SUBTOTAL, 8: TOTALS}, "")


def test_subtotals_of_two_levels_and_of_groups_that_straddle_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(content, "BATCH_BYTES", 4200)
    town = "North,Leeds,5\n" * 200 + ",Leeds Total,1000\n"
    found = raw(tmp_path, "area,town,sales\n" + (town * 2 + "North Total,,2000\n") * 3 + "Grand Total,,6000\n")
    assert (set(found.rows), len(found.rows), len(found.rejects)) == ({("North", "Leeds", "5")}, 1200, 10)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("year,sex,n\n2030,men,4\n2030,women,5\n2030,Total,9\n2031,men,1\n2031,women,2\n2031,Total,3\n", 4),
        ("item,price\nnut,4\nSubtotal,9\nbolt,1\n", 3),
        ("id,amount\n1,100\n2,200\n,300\n", 4),
    ],
)
def test_a_total_that_may_be_data_is_loaded_with_a_note(tmp_path, text, line):
    found = raw(tmp_path, text)
    assert found.rejects == {}
    assert f"line {line} was loaded as data, though it looks like a total" in found.notes


@pytest.mark.parametrize(
    "text",
    [
        "firm,land,sales\nShell,UK,300\nTotal,,250\nBP,UK,200\n",
        "firm,land,sales\nShell,UK,300\nTotal Energies,FR,300\nBP,UK,200\n",
        "film,year,stars\nAlien,1979,4\nTotal Recall,,4\nHeat,1995,5\n",
        "film,year,genre\nAlien,1990,space\nTotal Recall,1990,space\nHeat,1995,crime\n",
        "id,n\na,1\nb,2\n,3\n",
    ],
)
def test_a_name_with_total_in_it_is_data(tmp_path, text):
    found = raw(tmp_path, text)
    assert (found.lines, found.notes) == ([2, 3, 4], "")


def test_a_last_row_of_bare_sums_is_set_aside(tmp_path):
    assert raw(tmp_path, "item,qty,price\nnut,2,70.25\nbolt,3,50\n,,120.25\n").rejects == {4: TOTALS}


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("area,item,n\nN,a,100\nN,b,200\n,,300\nS,a,150\nS,b,250\n,,400\n,,700\n", [4, 7, 8]),
        ("order,qty\n17,1\n17,2\n17 Total,3\n18,4\n18 Total,4\nGrand Total,7\n", [4, 6, 7]),
        ("item,qty,amount\nnut,1,10\nbolt,2,20\nSubtotal,,30\nVAT,,6\nTotal,,36\n", [4, 6]),
    ],
)
def test_subtotals_with_no_label_with_a_number_for_one_or_on_an_invoice(tmp_path, text, lines):
    assert list(raw(tmp_path, text).rejects) == lines


def test_products_called_total_are_data_though_some_add_up_by_chance(tmp_path, monkeypatch):
    monkeypatch.setattr(content, "BATCH_BYTES", 20_000)
    rng = random.Random(1)
    names = ["Soap", "Brush", "Colgate", "Colgate Total", "Total Care", "Total"]
    rows = [f"{rng.choice(names)},{rng.choice(['', 'red'])},{rng.randint(1, 3)}\n" for _ in range(10_000)]
    found = raw(tmp_path, "product,colour,qty\n" + "".join(rows))
    assert (len(found.rows), found.rejects) == (10_000, {})
