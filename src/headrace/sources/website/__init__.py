"""Articles from a website, found through its index pages, feeds or sitemaps."""

from headrace.sources.website.declaration import Website

__all__ = ["Website"]
