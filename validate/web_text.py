"""An article needs a title, a date and a body. It may have no author."""

import pandas as pd

from headrace import Text, check, rowwise
from transform.web_text import timestamps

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
