"""Baskets of picked messages. A conversation's own basket is named by its id."""

from collections.abc import Sequence

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.queries import excerpts
from dsh_steward.worker.requests.writing import Pick
from dsh_steward.worker.steward import Steward


def checked(steward: Steward, source: Session, seqs: Sequence[int]) -> list[Pick]:
    """Refuses them all if one is not a message."""
    chosen = [Pick(source.id, seq, source.log_name.version) for seq in seqs]
    excerpts.gather(steward, chosen)
    return chosen
