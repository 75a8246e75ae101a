"""Searches the sessions that the filters choose."""

from dsh_steward.worker.catalog.catalog import Progress
from dsh_steward.worker.catalog.search.hits import Found, Search
from dsh_steward.worker.queries.filters import Filters
from dsh_steward.worker.steward import Steward

__all__ = ["Search", "find"]


def find(steward: Steward, search: Search, filters: Filters, progress: Progress | None = None) -> Found:
    """As current as the catalog, which the caller refreshes if it must."""
    among = None
    if filters:
        from dsh_steward.worker.queries.listing import Listing

        among = [row.id for row in Listing(steward).select(filters)]
    return steward.search.query(search, among, progress)
