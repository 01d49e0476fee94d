"""The work that Headrace and its peers are both given: a check, and a transform."""


def is_sound(rows, amount):
    return rows[amount] >= 0


def enrich(rows, amount, label):
    return rows.assign(doubled=rows[amount] * 2, **{label: rows[label].str.upper()})
