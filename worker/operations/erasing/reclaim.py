"""Frees what earlier erasures left, and whatever else in the attachment store no session names."""

import os
from pathlib import Path

from dsh_steward.worker.catalog.scan import Depth
from dsh_steward.worker.core import durable
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh import stored_attachments
from dsh_steward.worker.dsh.attachments import AttachmentStore
from dsh_steward.worker.operations.erasing import attachments, traces
from dsh_steward.worker.queries import copies
from dsh_steward.worker.requests.deleting import Reclaim
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.transaction.attempt import Attempt
from dsh_steward.worker.transaction.commit import commit_now
from dsh_steward.worker.transaction.journal import Unit

FREED_ID, KEPT_ID = "attachments", "attachments in doubt"


def reclaim(attempt: Attempt, request: Reclaim) -> None:
    attempt.require_confirmation(request.confirm)
    with attempt.alone(attachments.LOCK):
        _free_attachments(attempt, leaving=_erase_leftovers(attempt))


def _erase_leftovers(attempt: Attempt) -> set[str]:
    """Of the sessions that were erased. Returns their places in the quarantine."""
    steward, quarantined = attempt.steward, copies.quarantined(attempt.home)
    with attempt.locked(quarantined):
        attempt.catalog.refresh(Depth.ARRIVALS)
        erased = copies.erased_earlier(steward)
        if erased and not attempt.dry_run:
            traces.remove_from_sidebar_cache(attempt, erased)
            traces.remove_spills(erased - copies.forks(steward, erased).keys())
        places = {session_id: quarantined[session_id] for session_id in sorted(erased & quarantined.keys())}
        units = [
            Unit(
                [
                    Result(
                        session_id,
                        copies.ERASED,
                        reason="its original in the quarantine",
                        before="quarantine",
                    )
                ],
                discard=[os.path.relpath(place, attempt.home.steward) for place in found],
            )
            for session_id, found in places.items()
        ]
        commit_now(attempt, units)
    return {place for found in places.values() for place in found}


def _free_attachments(attempt: Attempt, leaving: set[str]) -> None:
    store = AttachmentStore(attempt.home.root)
    with attachments.selecting(attempt, stored_attachments.digests(store), leaving) as selection:
        # An attempt that was killed did not get to tell of those that it removed.
        sizes = [each.bytes for each in selection.free()] + [0] * len(selection.already_gone)
    for path in stored_attachments.abandoned_uploads(store):
        sizes.append(os.lstat(path).st_size)
        if not attempt.dry_run:
            durable.remove(Path(path))
    with attempt.steward.state.transaction():
        if sizes:
            reason = f"{len(sizes)} that no session names, {sum(sizes) / 1e6:.1f} MB"
            attempt.record([Result(FREED_ID, "attachments.erased", reason=reason)])
        selection.forget_settled()
    if selection.postponed:
        reasons = "; ".join(dict.fromkeys(selection.postponed.values()))
        attempt.reject([(KEPT_ID, Refusal(f"{len(selection.postponed)} kept for now, because {reasons}"))])
