"""The pipelines' types, checks and transforms, with no warehouse.

.venv/bin/python -m unittest tests/test_pipelines.py
"""

import unittest

import headrace
from tasks.sales import Sales


class SalesTest(unittest.TestCase):
    def test_a_price_becomes_a_number_or_rejects_its_row(self):
        listing = {"name": "Kettle", "ratings": "4.2", "no_of_ratings": "2,140", "discount_price": None}
        result = headrace.preview(Sales, [listing | {"actual_price": "₹1,299.50"}, listing | {"actual_price": "$12"}])
        self.assertEqual(list(result.rows["actual_price"]), [1299.5])
        self.assertEqual(list(result.rows["no_of_ratings"]), [2140])
        self.assertEqual(list(result.rejects["reason"]), ["actual_price is an amount in rupees"])
