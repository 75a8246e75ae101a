"""Erases deleted sessions with all that is theirs alone, and names each copy that stays."""

import os
from collections import Counter
from collections.abc import Iterator

from dsh_steward.worker.catalog import mentions
from dsh_steward.worker.catalog.scan import Depth
from dsh_steward.worker.core import durable
from dsh_steward.worker.core.clock import iso
from dsh_steward.worker.core.errors import MustWait, Refusal, describe
from dsh_steward.worker.dsh import paths, spills, stored_attachments, walking
from dsh_steward.worker.operations.erasing import attachments, traces
from dsh_steward.worker.operations.erasing.attachments import Selection
from dsh_steward.worker.operations.projects import manage
from dsh_steward.worker.queries import copies
from dsh_steward.worker.queries.trash import TrashEntry
from dsh_steward.worker.requests.deleting import EmptyTrash
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.transaction.attempt import Attempt
from dsh_steward.worker.transaction.commit import commit_now
from dsh_steward.worker.transaction.journal import Unit


class _Erasure:
    """One conversation, with every entry that it has in the trash."""

    def __init__(
        self, attempt: Attempt, entries: list[TrashEntry], quarantined: dict[str, list[str]]
    ) -> None:
        self.id = entries[0].id
        self.members = list(dict.fromkeys(member.id for entry in entries for member in entry.members))
        # What is kept under the id of a session that has come back, as by an import, belongs to that one.
        self.stored = attempt.catalog.with_ids(self.members).keys()
        self.gone = [member for member in self.members if member not in self.stored]
        self.places = [f"{attempt.home.steward}/{entry.shelf}" for entry in entries]
        self.digests: set[str] = set()
        self.spill_roots: set[str] = set()
        originals = [place for member in self.gone for place in quarantined.get(member, ())]
        self.places[:0] = originals  # first, so that the trash shows it for as long as any is left
        self.is_legible = True
        for log in (log for place in self.places for log in _logs_at(place)):
            self.is_legible &= self._read(log) or self._read(log)  # one passing error must not hide anything

    def _read(self, log: str) -> bool:
        reading = mentions.read(log, lambda block: self.spill_roots.update(spills.roots_named_in(block)))
        self.digests.update(reading.digests)
        return reading.problem is None


def empty_trash(attempt: Attempt, request: EmptyTrash) -> None:
    attempt.require_confirmation(request.confirm)
    found = attempt.resolve_in_trash(request.ids)
    ids = {member.id for entries in found for entry in entries for member in entry.members}
    with attempt.alone(attachments.LOCK), attempt.locked(ids):
        erasures = _erasures(attempt, found)
        digests = {digest for each in erasures for digest in each.digests}
        leaving = {place for each in erasures for place in each.places}
        with attachments.selecting(attempt, digests, leaving) as selection:
            if erasures:
                _erase(attempt, erasures, selection)
            try:
                selection.free()
            except OSError as error:
                raise MustWait(f"the attachments cannot be removed yet: {describe(error)}") from error
        selection.forget_settled()
        if not attempt.dry_run:
            attempt.steward.state.scrub()


def _erasures(attempt: Attempt, found: list[list[TrashEntry]]) -> list[_Erasure]:
    attempt.catalog.refresh(Depth.ARRIVALS)
    quarantined, erasures = copies.quarantined(attempt.home), []
    for entries in found:
        with attempt.refusing(entries[0].id):
            # A restore may have held the lock first.
            if not (kept := [entry for entry in entries if durable.exists(attempt.home.trash / entry.name)]):
                raise Refusal("it is no longer in the trash")
            erasures.append(_Erasure(attempt, kept, quarantined))
    return erasures


def _erase(attempt: Attempt, erasures: list[_Erasure], selection: Selection) -> None:
    """The traces go before the commit, so that the audit never says erased while one is left."""
    gone = {member for each in erasures for member in each.gone}
    forks, elsewhere = copies.forks(attempt.steward, gone), copies.audited(attempt.steward, gone)
    mirrored = manage.copies_of(attempt.steward, gone)
    sent = stored_attachments.held_by_provider(attempt.home.root)
    if not attempt.dry_run:
        traces.remove_from_sidebar_cache(attempt, gone)
        traces.remove_from_databases(attempt, gone)
        # A fork's history points to the same spill files.
        traces.remove_spills(gone - forks.keys(), {root for each in erasures for root in each.spill_roots})
    units = []
    for each in erasures:
        staying = [f"the home has another session {member}, which stays" for member in each.stored]
        staying += [f"its fork {fork} stays" for member in each.gone for fork in forks.get(member, ())]
        staying += [copies.stays_in(folder) for folder in mirrored.get(each.id, ())]
        staying += [place for member in each.gone for place in elsewhere.get(member, ())]
        staying += _attachments_staying(each.digests, selection, sent)
        if not each.is_legible:
            staying.append("it was damaged, so it may have had attachments that only `usage reclaim` finds")
        reason = "; ".join(dict.fromkeys(staying)) or None
        results = [Result(each.id, copies.ERASED, reason=reason, before="trash")]
        results += [Result(child, copies.ERASED, before="trash", follower=True) for child in each.members[1:]]
        units.append(
            Unit(results, discard=[os.path.relpath(place, attempt.home.steward) for place in each.places])
        )
    commit_now(attempt, units)


def _attachments_staying(digests: set[str], selection: Selection, sent: dict[str, int]) -> Iterator[str]:
    reasons = [f"for {selection.used[digest]}" for digest in sorted(digests & selection.used.keys())]
    reasons += [
        f"until the next erasure or `usage reclaim`, because {selection.postponed[digest]}"
        for digest in sorted(digests & selection.postponed.keys())
    ]
    for reason, count in Counter(reasons).items():
        yield f"{'an attachment stays' if count == 1 else f'{count} attachments stay'} {reason}"
    if until := max((sent[digest] for digest in digests & sent.keys()), default=None):
        yield f"DeepSeek's file service keeps its images until {iso(until)[:10]}"


def _logs_at(place: str) -> list[str]:
    if place.endswith(paths.LOG_SUFFIXES):
        return [place]
    return [file.path for file in walking.files(place) if file.name.endswith(paths.LOG_SUFFIXES)]
