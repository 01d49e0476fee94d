"""Indonesian dates to timestamps, and text in one Unicode spelling, so that a tokenizer sees one word as one."""

import pandas as pd

from headrace import rowwise

DATE = (
    r"(?i)\b(?P<day>\d{1,2})\s+(?P<month>[a-z]{3})[a-z]*\.?\s+(?P<year>\d{4})"
    r"\D{1,10}(?P<hour>\d{1,2})[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d))?\s*(?P<zone>WIB|WITA|WIT)\b"
)
MONTHS = {
    "jan": "01", "feb": "02", "peb": "02", "mar": "03", "apr": "04", "mei": "05", "jun": "06", "jul": "07",
    "agu": "08", "ags": "08", "agt": "08", "sep": "09", "okt": "10", "nov": "11", "nop": "11", "des": "12",
}  # fmt: skip
ZONES = {"WIB": "+07:00", "WITA": "+08:00", "WIT": "+09:00"}
INVISIBLE = "[\N{SOFT HYPHEN}\N{ZERO WIDTH SPACE}\N{WORD JOINER}\N{ZERO WIDTH NO-BREAK SPACE}]"


def timestamps(dates: pd.Series) -> pd.Series:
    """`Sabtu, 10 Des 2022 07:16 WIB` as a point in time. Anything else is NULL."""
    date = dates.astype("str").str.extract(DATE)
    day = date["year"] + "-" + date["month"].str.lower().map(MONTHS).astype("str") + "-" + date["day"]
    time = date["hour"] + ":" + date["minute"] + ":" + date["second"].fillna("00")
    zone = date["zone"].str.upper().map(ZONES).astype("str")
    return pd.to_datetime(day + " " + time + zone, format="%Y-%m-%d %H:%M:%S%z", utc=True, errors="coerce")


def plain(texts: pd.Series) -> pd.Series:
    return texts.str.replace(INVISIBLE, "", regex=True).str.normalize("NFC")


@rowwise
def transform(articles: pd.DataFrame) -> pd.DataFrame:
    return articles.assign(
        title=plain(articles["title"]), published_at=timestamps(articles["date"]), body=plain(articles["body"])
    )[["url", "title", "author", "published_at", "body"]]
