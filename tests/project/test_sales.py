from decimal import Decimal

import pytest

from support.project import REPOSITORY, copy_root_project, real_data

SAMPLE = (REPOSITORY / "data/sample/sales.sql").read_text()
FIGURES = "SELECT count(*), sum(actual_price), sum(discount_price), sum(no_of_ratings), count(ratings) FROM sales"


@pytest.fixture
def run(project, source):
    source.execute(SAMPLE)
    copy_root_project(project)

    def run():
        result = project.cli("run", "sales")
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


def test_the_sample_is_cleaned(run, warehouse):
    assert "2 dropped by the transform" in run()
    assert "unnamed_0" not in warehouse.types("sales")
    assert warehouse.texts("sales", ["actual_price", "discount_price", "ratings", "no_of_ratings"]) == [
        ("121500.75", "98750.50", "3.9", "18"),
        ("1800.00", "1150.00", None, "0"),
        ("2450.00", None, None, "0"),
        ("3299.00", None, None, "0"),
        ("56900.00", "31490.00", "4.2", "2140"),
        ("650.00", "399.00", "5", "7"),
        ("999.00", "549.00", "4.4", "103275"),
        ("999.00", "549.00", "4.4", "103275"),
    ]


def test_an_unreadable_price_is_rejected_and_not_dropped(run, source, warehouse):
    source.execute("INSERT INTO amazon_sales_data (name, actual_price) VALUES ('Kettle', '$12')")
    run()
    [(_, _, reason, original)] = warehouse.rejects()
    assert (reason, original["actual_price"]) == ("actual_price is an amount in rupees", "$12")


def test_a_price_column_that_begins_empty_becomes_numeric(run, source, warehouse):
    source.execute("UPDATE amazon_sales_data SET discount_price = NULL")
    run()
    source.execute("INSERT INTO amazon_sales_data (actual_price, discount_price) VALUES ('₹12', '₹9.5')")
    run()
    assert warehouse.value("SELECT sum(discount_price) FROM sales") == Decimal("9.50")


def test_the_real_rows_and_one_more(run, source, warehouse):
    with source.connect() as connection, real_data("sales/Amazon-Products.csv").open() as file:
        connection.cursor().execute("TRUNCATE amazon_sales_data")
        connection.cursor().copy_expert("COPY amazon_sales_data FROM STDIN (FORMAT csv, HEADER)", file)
    run()
    # 126 rows spell their count of ratings like 148.0, and add 7,939 to that sum.
    assert warehouse.rows(FIGURES) == [(10837, Decimal("55443470.07"), Decimal("32323287.59"), 59198803, 10210)]
    source.execute("INSERT INTO amazon_sales_data (name, actual_price) VALUES ('Kettle', '₹1,200')")
    run()
    assert warehouse.column("SELECT count(*) FROM sales GROUP BY created_at ORDER BY created_at") == [10837, 1]
