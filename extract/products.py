"""Electronics prices: a CSV file with one row for each offer of a product."""

from headrace import Files, Setting

source = Files(Setting("PRODUCTS_CSV", sample="data/sample/products.csv"))
