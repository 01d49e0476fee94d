"""Each minute take one temperature, and report the minimum, mean and maximum of the last 60."""

import random
from datetime import UTC, datetime

import pandas as pd
import requests

import headrace
from headrace import Database, Destination, Number, Pipeline, Records, Setting, Table, Timestamp


def read_sensor(url):
    response = requests.get(url, timeout=10)
    response.raise_for_status()
    return {"taken_at": datetime.now(UTC), "temperature": response.json().get("temperature")}


def made_up_reading():
    return {"taken_at": datetime.now(UTC), "temperature": round(random.gauss(21, 2), 1)}


def summarize(readings):
    degrees = readings["temperature"]
    summary = {"min": degrees.min(), "mean": degrees.mean(), "max": degrees.max(), "readings": len(readings)}
    return pd.DataFrame([summary | {"until": readings["taken_at"].max().isoformat()}])


class ReportingApi(Destination):
    """If `apply` raises, Headrace calls it again, so `until` lets the API tell a repeat."""

    def apply(self, change):
        (summary,) = change.frame().to_dict("records")
        url = Setting("REPORT_URL")
        if not url.is_set:
            change.context.note(f"REPORT_URL is not set, so this was not sent: {summary}")
            return
        Setting("SENSOR_URL").get()  # fails while it is unset, so made-up readings are never reported
        requests.post(url.get(), json=summary, timeout=10).raise_for_status()


class Readings(Pipeline):
    source = Records(read_sensor, setting="SENSOR_URL", sample=made_up_reading)
    columns = {"taken_at": Timestamp(required=True), "temperature": Number(required=True)}
    into = Table("readings", mode="append")


class Last60(Pipeline):
    name = "last_60"
    after = [Readings]
    source = Database(
        query="SELECT taken_at, temperature FROM readings ORDER BY taken_at DESC LIMIT 60", connection="warehouse"
    )
    into = Table("last_60")


class Summary(Pipeline):
    after = [Last60]
    source = Database("last_60", connection="warehouse")
    transform = summarize
    into = ReportingApi()
    retries = 2


if __name__ == "__main__":
    headrace.main()
