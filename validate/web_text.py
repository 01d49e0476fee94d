"""An article needs a title, a date and a body. It may have no author."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headrace import Text, check, rowwise
from transform.web_text import timestamps

if TYPE_CHECKING:
    import pandas as pd

columns = {
    "url": Text(required=True),
    "title": Text(required=True),
    "author": Text(),
    "date": Text(required=True),
    "body": Text(required=True),
}


@rowwise
def date_is_readable(articles: pd.DataFrame) -> pd.Series:
    return timestamps(articles["date"]).notna()


checks = [check("date is an Indonesian date and time in WIB, WITA or WIT", date_is_readable)]
