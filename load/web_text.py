"""The corpus only grows: an article stays when it leaves the site's index."""

from headrace import Table

into = Table("web_text", mode="append")
