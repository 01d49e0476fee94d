"""Marketplace listings: a PostgreSQL table with no key, in which every column is text."""

from headrace import Database

source = Database("amazon_sales_data", sample="data/sample/sales.sql")
