"""Finds what an offer is to this home: new, a copy of one that is here, or a fork of one."""

from collections.abc import Mapping
from typing import NamedTuple

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh import header
from dsh_steward.worker.dsh.damage import BODY_FAULTS
from dsh_steward.worker.dsh.log import Log
from dsh_steward.worker.operations.receiving import folders, forks, history
from dsh_steward.worker.operations.receiving.history import Comparison
from dsh_steward.worker.operations.receiving.offer import Offer
from dsh_steward.worker.operations.receiving.unpacking import Unpacked, Unpacker
from dsh_steward.worker.steward import Steward


class Pair(NamedTuple):
    """One offered log, and the session that it is here."""

    id: str
    theirs: Unpacked
    ours: Session | None
    comparison: Comparison
    is_identical: bool = False


class Match(NamedTuple):
    offer: Offer
    pairs: list[Pair]  # the conversation's first

    @property
    def id(self) -> str:
        return self.pairs[0].id

    @property
    def is_fork(self) -> bool:
        return self.id != self.offer.id

    @property
    def ids(self) -> dict[str, str]:
        """Each id here, by the one in the offer."""
        return {pair.theirs.header.id: pair.id for pair in self.pairs}


def match(steward: Steward, unpacker: Unpacker, offer: Offer) -> Match:
    """If any log has diverged, all are matched again as a fork, which may itself be here already."""
    ids = {log.id: log.id for log in offer.logs}
    ours = _stored(steward, ids)
    logs = _unpacked(unpacker, offer, ours)
    while True:
        pairs = [_pair(steward, unpacker, log, ids, ours.get(ids[log.header.id])) for log in logs]
        diverged = next((pair for pair in pairs if pair.comparison.has_diverged), None)
        if diverged is None:
            return Match(offer, pairs)
        if pairs[0].ours is None:
            raise Refusal(f"the id of its subagent {diverged.id} belongs to another session here")
        ids = forks.renamed(ids, diverged.comparison.first_of_theirs)
        ours = _stored(steward, ids)


def _stored(steward: Steward, ids: Mapping[str, str]) -> dict[str, Session]:
    found = steward.catalog.with_ids(ids.values())
    if found:
        steward.catalog.reread(session.folder for copies in found.values() for session in copies)
        found = steward.catalog.with_ids(ids.values())
    for session_id, (session, *others) in found.items():
        if others or (session.fault and session.fault not in BODY_FAULTS):
            raise Refusal(f"{session_id} is damaged here; run `dsh-steward doctor`")
    return {session_id: copies[0] for session_id, copies in found.items()}


def _unpacked(unpacker: Unpacker, offer: Offer, ours: Mapping[str, Session]) -> list[Unpacked]:
    """A conversation that is here stays in its folder, and a subagent keeps its place beside it."""
    headers = [header.parse(log.fields) for log in offer.logs]
    seen = {offer.id}
    for log in offer.logs[1:]:
        if log.id in seen or log.parent not in seen:
            raise Refusal(f"{log.id[:200]} is given as its subagent, and is not one")
        seen.add(log.id)
    if any("\0" in (found.cwd or "") for found in headers):
        raise Refusal("its header has no valid value for cwd")
    old = headers[0].cwd
    new = ours[offer.id].cwd if offer.id in ours else offer.place(old)
    return [
        unpacker.unpack(log, found, folders.beside(found.cwd, old, new))
        for log, found in zip(offer.logs, headers, strict=True)
    ]


def _pair(
    steward: Steward, unpacker: Unpacker, theirs: Unpacked, ids: Mapping[str, str], ours: Session | None
) -> Pair:
    found = theirs.header
    if ours is None:
        return Pair(ids[found.id], theirs, None, Comparison(theirs_has_more=True))
    unrelated = Comparison(True, True, str(found.created_at).encode())
    parent = ids.get(found.parent_session or "", found.parent_session) if found.origin else None
    if (ours.created_at, ours.parent) != (found.created_at, parent):
        return Pair(ours.id, theirs, ours, unrelated)
    version = ours.log_name.version
    with Log(f"{steward.home.sessions}/{ours.folder}/{ours.log}") as our_log, Log(theirs.path) as their_log:
        if version == found.version and history.are_identical(our_log, their_log):
            return Pair(ours.id, theirs, ours, Comparison(), is_identical=True)
        if ours.fault:  # a sound copy of a damaged session is worth having beside it
            return Pair(ours.id, theirs, ours, unrelated)
        if not (examined := unpacker.examine(theirs)).can_be_added_to:
            raise Refusal(f"it is damaged, so it cannot be compared with the one here: {examined.problem}")
        comparison = history.compare(our_log, their_log, same_version=version == found.version)
    if comparison.theirs_has_more and found.version < version:  # dsh would go on reading our newer log
        comparison = comparison._replace(ours_has_more=True)
    return Pair(ours.id, theirs, ours, comparison)
