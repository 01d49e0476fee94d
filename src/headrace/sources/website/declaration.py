"""The declaration of a website source."""

from dataclasses import dataclass

from headrace.contracts.context import Context
from headrace.contracts.modes import ModeName
from headrace.contracts.streams import Reader
from headrace.sources.base import Source
from headrace.sources.website.options import SiteOptions


@dataclass(frozen=True, repr=False)
class Website(SiteOptions, Source):
    """Index pages, a rule for their links, and a function from each linked page to a record.

        Website(
            "https://example.org/news?page={page}",
            links="h2 a",
            expect="article h1",
            parse=lambda page: {"title": page.select_one("article h1").get_text()},
        )

    Without `links`, the index is an RSS or Atom feed or a sitemap. Each row also gets its link, as `url`.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self._freeze_column_rules()

    def _options_fingerprint(self) -> str:
        """The options that affect rows. The functions are covered by the fingerprint of the project's code."""
        return f"Website{self.expect, self.within, self.encoding, self.exclude}"

    def default_mode(self) -> ModeName:
        return "append"

    def open(self, context: Context) -> Reader:
        from headrace.sources.website.reader import SiteReader

        return SiteReader(self, context)
