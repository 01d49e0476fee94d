"""Formatted text to numbers. Duplicates stay: the source has no key that says they are the same listing."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headrace import rowwise

if TYPE_CHECKING:  # a run that finds no change never imports pandas
    import pandas as pd


def rupees(prices: pd.Series) -> pd.Series:
    """`₹1,13,836.86` as an exact decimal. Anything else is NULL."""
    import pandas as pd
    import pyarrow as pa

    digits = prices.str.strip().str.removeprefix("₹").str.replace(",", "").str.lstrip()
    return digits.where(digits.str.fullmatch(r"[0-9]{1,16}(\.[0-9]{1,2})?")).astype(pd.ArrowDtype(pa.decimal128(18, 2)))


def numbers(texts: pd.Series, pattern: str) -> pd.Series:
    """The values that are a number and nothing else. The 2 in `Only 2 left in stock.` is not a count of ratings."""
    texts = texts.str.strip()
    return texts.where(texts.str.fullmatch(pattern)).str.replace(",", "").astype("double[pyarrow]")


@rowwise
def transform(sales: pd.DataFrame) -> pd.DataFrame:
    sales = sales.drop(columns="unnamed_0", errors="ignore").assign(
        actual_price=rupees(sales["actual_price"]),
        # A missing rating or discount stays NULL, since 0 would falsify averages.
        discount_price=rupees(sales["discount_price"]),
        ratings=numbers(sales["ratings"], r"[0-9]+(\.[0-9]+)?"),
        no_of_ratings=numbers(sales["no_of_ratings"], r"[0-9][0-9,]{0,14}(\.0+)?").fillna(0).astype("int64[pyarrow]"),
    )
    return sales.dropna(subset="actual_price")
