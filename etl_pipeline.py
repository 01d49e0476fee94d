"""Loads products, sales and news into the warehouse. `python etl_pipeline.py --help` lists the options."""

import sys

try:
    import headrace
except ModuleNotFoundError:
    print(
        "This Python has no headrace. Run ./run_pipeline.sh, which installs what is needed into .venv.\n"
        "After that, .venv/bin/python etl_pipeline.py works too.",
        file=sys.stderr,
    )
    sys.exit(2)

from tasks.products import Products
from tasks.sales import Sales
from tasks.web_text import WebText

__all__ = ["Products", "Sales", "WebText"]

if __name__ == "__main__":
    headrace.main()
