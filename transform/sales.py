"""Formatted text to numbers. Duplicates stay: the source has no key that says they are the same listing."""

from decimal import Decimal

import pandas as pd

from headrace import rowwise

PAISA = Decimal("0.01")


def amounts(prices: pd.Series) -> pd.Series:
    """`₹1,13,836.86` as `113836.86`. Anything else is NULL."""
    digits = prices.str.strip().str.removeprefix("₹").str.replace(",", "").str.lstrip()
    return digits.where(digits.str.fullmatch(r"[0-9]{1,16}(\.[0-9]{1,2})?"))


def rupees(prices: pd.Series) -> pd.Series:
    """As exact decimals. As a category, each distinct price is converted once."""
    return amounts(prices).astype("category").map(lambda text: Decimal(text).quantize(PAISA), na_action="ignore")


def numbers(texts: pd.Series, pattern: str) -> pd.Series:
    """The values that are a number and nothing else. The 2 in `Only 2 left in stock.` is not a count of ratings."""
    texts = texts.str.strip()
    return texts.where(texts.str.fullmatch(pattern)).str.replace(",", "").astype(float)


@rowwise
def transform(sales: pd.DataFrame) -> pd.DataFrame:
    sales = sales.drop(columns="unnamed_0", errors="ignore").assign(
        actual_price=rupees(sales["actual_price"]),
        # A missing rating or discount stays NULL, since 0 would falsify averages.
        discount_price=rupees(sales["discount_price"]),
        ratings=numbers(sales["ratings"], r"[0-9]+(\.[0-9]+)?"),
        no_of_ratings=numbers(sales["no_of_ratings"], r"[0-9][0-9,]{0,14}(\.0+)?").fillna(0).astype(int),
    )
    return sales.dropna(subset="actual_price")
