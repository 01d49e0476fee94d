"""A row whose name was split at its commas spills past the header's last column, and is rejected before this."""

from headrace import Boolean, Money, Text, Timestamp, check, rowwise

columns = {
    "id": Text(required=True),
    "prices_amount_max": Money(required=True),
    "prices_amount_min": Money(required=True),
    "prices_is_sale": Boolean(),
    "prices_date_seen": Text(),
    "date_added": Timestamp(zone="UTC"),
    "date_updated": Timestamp(zone="UTC"),
    # These can look like numbers or booleans, and are not.
    "prices_availability": Text(),
    "manufacturer_number": Text(),
    "ean": Text(),
    "upc": Text(),
    "weight": Text(),
}

checks = [
    check("the lowest price is not negative", rowwise(lambda offers: offers["prices_amount_min"] >= 0)),
    check(
        "the lowest price is not above the highest",
        rowwise(lambda offers: offers["prices_amount_min"] <= offers["prices_amount_max"]),
    ),
]
