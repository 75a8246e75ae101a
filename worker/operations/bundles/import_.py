"""Takes in the conversations of a bundle, or of dsh's own export."""

import os
from functools import partial

from dsh_steward.worker.catalog.scan import Depth
from dsh_steward.worker.core.errors import MustWait, Refusal
from dsh_steward.worker.operations.bundles import dsh_zip, manifest, reading
from dsh_steward.worker.operations.bundles.manifest import Conversation
from dsh_steward.worker.operations.bundles.places import Places
from dsh_steward.worker.operations.bundles.reading import Archive
from dsh_steward.worker.operations.receiving.offer import Offer, OfferedLog, families
from dsh_steward.worker.operations.receiving.receive import Receipt, receive
from dsh_steward.worker.requests.carrying import Import
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.transaction.attempt import Attempt


def import_(attempt: Attempt, request: Import) -> None:
    if not os.path.isabs(request.file):
        raise Refusal(f"{request.file!r} is not an absolute path")
    places = Places(attempt.home.root, attempt.registry(), request)
    with reading.opened(request.file) as archive:
        if manifest.NAME in archive.entries:
            offers = [_bundled(archive, each, places) for each in archive.manifest().conversations]
        else:
            offers = _from_dsh(archive, places)
        places.require_each_pair_used([log.fields.get("cwd") for offer in offers for log in offer.logs])
        to_do = set(attempt.without_result(offer.id for offer in offers))
        for offer in offers:
            offer.is_trusted = request.trust
        attempt.catalog.refresh(Depth.ARRIVALS)
        waiting_for = None
        for outcomes in receive(attempt, [offer for offer in offers if offer.id in to_do]):
            attempt.record(
                Result(offer.id, reason=_why_unchanged(offer, outcome))
                for offer, outcome in outcomes
                if isinstance(outcome, Receipt) and not outcome.has_changed
            )
            attempt.reject(
                (offer.id, error) for offer, error in outcomes if isinstance(error, Refusal | OSError)
            )
            waiting_for = next((str(wait) for _, wait in outcomes if isinstance(wait, MustWait)), waiting_for)
    if waiting_for:
        attempt.follow_with(request, waiting_for)


def _bundled(archive: Archive, conversation: Conversation, places: Places) -> Offer:
    return Offer(
        [OfferedLog(log.header, log.compressed, partial(archive.body, log)) for log in conversation.logs],
        partial(places.of, was_gone=conversation.folder_was_gone),
        {digest: partial(archive.attachment, digest) for digest in conversation.attachments},
        workspace_title=conversation.workspace,
        is_grouped=conversation.workspace is not None,
        is_archived=conversation.archived,
        is_pinned=conversation.pinned,
    )


def _from_dsh(archive: Archive, places: Places) -> list[Offer]:
    """dsh puts a session's forks among its subagents."""
    place, attachments = partial(places.of, was_gone=False), dsh_zip.attachments(archive)
    return [Offer(family, place, attachments) for family in families(dsh_zip.logs(archive))]


def _why_unchanged(offer: Offer, receipt: Receipt) -> str:
    where = "already here" if receipt.id == offer.id else f"already here as {receipt.id}"
    return f"{where}, and has gone on since" if receipt.ours_has_more else where
