"""Load a file of eight record types into eight tables, each row with its account's key."""

import headrace
from headrace import Files, Pipeline, Setting, Table

FILE = Setting("MAINFRAME_FILE", sample="data/sample/accounts.txt")


def records(type_):
    return Files(FILE, delimiter="*", record=type_, parent="01", key_field=2)


class Accounts(Pipeline):
    source = records("01")
    into = Table("accounts")


class Addresses(Pipeline):
    source = records("02")
    into = Table("addresses")


class Phones(Pipeline):
    source = records("03")
    into = Table("phones")


class Payments(Pipeline):
    source = records("04")
    into = Table("payments")


class Cards(Pipeline):
    source = records("05")
    into = Table("cards")


class Limits(Pipeline):
    source = records("06")
    into = Table("limits")


class Notes(Pipeline):
    source = records("07")
    into = Table("notes")


class Totals(Pipeline):
    source = records("08")
    into = Table("totals")


if __name__ == "__main__":
    headrace.main()
