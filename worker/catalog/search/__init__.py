"""Full-text search. Its index has its own file and lock, so it never holds up the catalog."""

from dsh_steward.worker.catalog.search.index import SearchIndex

__all__ = ["SearchIndex"]
