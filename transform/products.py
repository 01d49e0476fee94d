"""One spelling for each availability and condition, a weight in kilograms, and no codes that Excel has destroyed."""

import math
import re

import pandas as pd

from headrace import rowwise

NOT_FOUND = "Not Found"
DESCRIPTIVE = [
    "name",
    "brand",
    "manufacturer",
    "manufacturer_number",
    "categories",
    "primary_categories",
    "prices_merchant",
    "prices_shipping",
]
AVAILABILITY = {
    "In Stock": r"yes|true|in stock|limited stock|[1-9]\d* available",
    "Out of Stock": r"no|false|out of stock|sold|sold out|0 available",
    "Special Order": "special order",
    "More on the Way": "more on the way",
    "Discontinued": "retired|discontinued",
    NOT_FOUND: "undefined|",
}
CONDITION = {
    "New": r"new|new other.*",
    "Used": "used|pre-owned",
    "Refurbished": r"(manufacturer |seller )?refurbished",
    NOT_FOUND: ".{40,}|",  # a product's description that landed in this column
}

POUND, OUNCE = 0.45359237, 0.028349523125
KILOGRAMS = {"lb": POUND, "pound": POUND, "oz": OUNCE, "ounce": OUNCE, "g": 0.001, "gram": 0.001, "kg": 1.0}
WEIGHT = re.compile(rf"(\d[\d,]*(?:\.\d+)?|\.\d+)\s*({'|'.join(KILOGRAMS)})s?\b")


def one_spelling(texts: pd.Series, spellings: dict[str, str]) -> pd.Series:
    """A value that matches none of the patterns stays as it is, so that a new one is seen."""
    plain = texts.fillna("").str.strip().str.lower()
    for spelling, pattern in spellings.items():
        texts = texts.mask(plain.str.fullmatch(pattern), spelling)
    return texts


def kilograms(weight: str) -> float | None:
    """`1 lb. 8 oz.` adds up. `0.5 lb 8 ounces` is one weight, given twice. Several different weights give None."""
    found = [(float(number.replace(",", "")), KILOGRAMS[unit]) for number, unit in WEIGHT.findall(weight.lower())]
    weights = [number * unit for number, unit in found]
    match found:
        case [(pounds, first), (ounces, second)] if (first, second) == (POUND, OUNCE) and pounds % 1 == 0 < 16 - ounces:
            return round(sum(weights), 4)
        case [_, *_] if all(math.isclose(other, weights[0], rel_tol=0.05) for other in weights):
            return round(weights[0], 4)
    return None


def intact_codes(codes: pd.Series) -> pd.Series:
    """Excel rounds a long code to `7.94E+11`, and a list of codes to `818,389,012,855,818,000,000`."""
    codes = codes.str.strip()
    return codes.where(codes.str.fullmatch(r"\d{6,14}(,\d{6,14})*"))


def latest(times: pd.Series) -> pd.Series:
    """The latest in each comma-separated list of timestamps."""
    each = pd.to_datetime(times.str.split(",").explode().str.strip(), format="ISO8601", utc=True, errors="coerce")
    return each.groupby(level=0).max()


@rowwise
def transform(offers: pd.DataFrame) -> pd.DataFrame:
    unnamed = offers.filter(regex=r"^(unnamed|column)_\d+$").columns
    descriptive = offers.filter(items=DESCRIPTIVE).astype("str")
    offers = offers.drop(columns=["ean", *unnamed]).assign(
        **{name: texts.str.strip().replace("", None).fillna(NOT_FOUND) for name, texts in descriptive.items()},
        prices_availability=one_spelling(offers["prices_availability"], AVAILABILITY),
        prices_condition=one_spelling(offers["prices_condition"], CONDITION),
        prices_last_seen=latest(offers["prices_date_seen"]),
        upc=intact_codes(offers["upc"]),
    )
    return offers.assign(weight_kg=offers["weight"].map(kilograms, na_action="ignore").astype(float))
