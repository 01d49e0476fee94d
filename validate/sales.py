"""The source's numbers are formatted text, which the transform parses."""

import pandas as pd

from headrace import Text, check, rowwise
from transform.sales import amounts

columns = {"ratings": Text(), "no_of_ratings": Text(), "discount_price": Text(), "actual_price": Text()}


@rowwise
def price_is_readable(sales: pd.DataFrame) -> pd.Series:
    """The transform drops a row with no price. One with a price that it cannot read must not vanish with them."""
    price = sales["actual_price"]
    return (price.str.strip() == "") | price.isna() | amounts(price).notna()


checks = [check("actual_price is an amount in rupees", price_is_readable)]
