import csv
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from support.project import REPOSITORY, copy_root_project, real_data

SAMPLE = REPOSITORY / "data/sample/products.csv"


def load(project, path):
    result = copy_root_project(project).cli("run", "products", env={"PRODUCTS_CSV": str(path)})
    assert result.returncode == 0, result.stderr


def test_the_sample_is_cleaned(project, warehouse):
    load(project, SAMPLE)
    types = warehouse.types("products")
    assert "ean" not in types
    assert (types["prices_amount_max"], types["prices_is_sale"], types["date_added"], types["weight_kg"]) == (
        "numeric",
        "boolean",
        "timestamp with time zone",
        "double precision",
    )
    assert warehouse.rows(
        "SELECT DISTINCT id, manufacturer, manufacturer_number, upc, weight_kg FROM products ORDER BY 1"
    ) == [
        ("P0001", "Halden Audio", "HS-200", None, 6.3503),
        ("P0002", "Not Found", "00417", "41735520981", 0.2268),
        ("P0003", "Tessel", "TM-55", None, 0.6804),
        ("P0004", "Not Found", "OK-9B", None, None),
        ("P0005", "Brume Optics", "BR-X1", "58204417736", 0.118),
        ("P0006", "Halden Audio", "HR-7", None, 9.8),
    ]
    assert dict(warehouse.rows("SELECT prices_condition, count(*) FROM products GROUP BY 1")) == {
        "New": 6,
        "Refurbished": 2,
        "Used": 2,
        "Not Found": 1,
    }
    assert warehouse.value("SELECT count(*) FROM products WHERE prices_availability = 'In Stock'") == 5
    assert warehouse.value("SELECT prices_last_seen FROM products WHERE prices_amount_max = 24.99") == datetime(
        2024, 5, 12, 5, tzinfo=UTC
    )
    assert [line for _, line, _, _ in warehouse.rejects()] == [13]


@pytest.mark.parametrize("column", ["manufacturer", "weight", "upc", "prices.dateSeen", "prices.condition"])
def test_a_column_with_no_values_is_no_obstacle(project, warehouse, column):
    header, *rows = list(csv.reader(SAMPLE.read_text().splitlines()))[:4]
    for row in rows:
        row[header.index(column)] = ""
    with (project.root / "few.csv").open("w") as file:
        csv.writer(file).writerows([header, *rows])
    load(project, "few.csv")
    assert warehouse.value("SELECT count(*) FROM products") == 3


def test_the_real_file(project, warehouse):
    load(project, real_data("products/DatafinitiElectronicsProductsPricingData.csv.zip"))
    assert warehouse.rows(
        "SELECT count(*), sum(prices_amount_max), sum(prices_amount_min),"
        " count(*) FILTER (WHERE manufacturer = 'Not Found'), count(*) - count(weight_kg),"
        " count(DISTINCT prices_availability), count(DISTINCT prices_condition) FROM products"
    ) == [(7204, Decimal("3573598.65"), Decimal("3344904.66"), 4008, 165, 6, 4)]
    assert len(warehouse.rejects()) == 45
