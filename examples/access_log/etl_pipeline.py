"""Load a web server's access log, and pack its visits as log.zip."""

import headrace
from headrace import (
    Database,
    Destination,
    Export,
    Files,
    HeadraceError,
    Number,
    Pipeline,
    Setting,
    Table,
    Text,
    Timestamp,
    rowwise,
)

ARCHIVE = "data/log.zip"
COLUMNS = {"timestamp": Timestamp(required=True), "latitude": Number(), "longitude": Number(), "visitorid": Text()}


@rowwise
def first_four(log):
    return log[list(COLUMNS)]


@rowwise
def capitalize(visits):
    return visits.assign(visitorid=visits["visitorid"].str.upper())


class SameAsTheTable(Destination):
    """Stores nothing, and fails unless the archive, read back, has every visit in capitals."""

    def apply(self, change):
        change.context.cursor.execute("SELECT count(*) FROM access_log")
        (expected,) = change.context.cursor.fetchone()
        ids = change.frame()["visitorid"].fillna("")
        if (found := (ids == ids.str.upper()).sum()) != expected:
            raise HeadraceError(f"{ARCHIVE} has {found} of the {expected} visits in capitals.", "Fix `capitalize`.")


class Daily(Pipeline):
    every = "1d"
    retries = 1


class AccessLog(Daily):
    source = Files(Setting("ACCESS_LOG_URL", sample="data/sample/access-log.txt.gz"), delimiter="#")
    columns = COLUMNS
    transform = first_four
    into = Table("access_log", mode="mirror")


class Capitalized(Daily):
    after = [AccessLog]
    source = Database(query='SELECT "timestamp", visitorid FROM access_log ORDER BY 1, 2', connection="warehouse")
    transform = capitalize
    into = Export(ARCHIVE, member="capitalized.txt")


class Checked(Daily):
    after = [Capitalized]
    source = Files(ARCHIVE, delimiter=",", header=True)
    columns = {"timestamp": Timestamp(required=True), "visitorid": Text()}
    into = SameAsTheTable()


if __name__ == "__main__":
    headrace.main()
