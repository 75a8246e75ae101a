"""Imports what a mirror holds and this home has not seen."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import NamedTuple

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core.errors import MustWait, Refusal
from dsh_steward.worker.dsh import paths
from dsh_steward.worker.operations.bundles.manifest import Conversation
from dsh_steward.worker.operations.projects import chains, layout, older
from dsh_steward.worker.operations.projects.chains import Chain
from dsh_steward.worker.operations.projects.layout import Files
from dsh_steward.worker.operations.projects.marks import ArchiveMarks
from dsh_steward.worker.operations.projects.mirror import Mirror, is_named, stamp
from dsh_steward.worker.operations.receiving.offer import Offer, families
from dsh_steward.worker.operations.receiving.receive import Receipt, receive
from dsh_steward.worker.queries import trash
from dsh_steward.worker.state.projects import OLDER_LOGS


class _Added(NamedTuple):
    chain: Chain
    newest: Conversation


class Incoming:
    def __init__(self, mirror: Mirror, trust: Collection[str] = ()) -> None:
        self._mirror = mirror
        self._attempt = mirror.attempt
        self._trust = trust
        self._offers: dict[Offer, _Added | None] = {}  # None for older logs
        self._stamps: dict[str, int] = {}  # of the unseen files, by id
        self._older_stamps: dict[str, int] = {}
        self._held: set[str] = set()

    def run(self) -> str | None:
        """Returns what a conversation that could not be updated yet is waiting for."""
        mirror = self._mirror
        due = [key for key in sorted(mirror.files) if self._is_due(key, mirror.files[key])]
        for session_id, pairing in mirror.pairings.items():
            if pairing.not_imported and session_id not in self._stamps:  # those files are gone
                mirror.edit(session_id).not_imported = pairing.held_stamp = None
        for session_id in filter(mirror.covers, due):
            with self._holding(session_id):
                self._offer_additions(session_id, mirror.files[session_id])
        if any(mirror.files[key].older for key in due):  # last, since they come without attachments
            self._offer_older(set(due))
        for outcomes in receive(self._attempt, list(self._offers), self._sent_away if self._offers else ()):
            marks, here = (
                ArchiveMarks(self._attempt),
                self._attempt.catalog.with_ids(offer.id for offer, _ in outcomes),
            )
            for offer, outcome in outcomes:
                with self._holding(offer.id):
                    if not isinstance(outcome, Receipt):
                        raise outcome
                    if outcome.id == offer.id and offer.id in here:
                        self._note_agreement(offer, outcome, here[offer.id][0], marks)
                    self._note_seen(offer, outcome)
            marks.apply()
            mirror.save()
        mirror.save()
        return next(iter(mirror.waiting.values()), None)

    def _is_due(self, session_id: str, files: Files) -> bool:
        pairing = self._mirror.pairing(session_id)
        unseen = [each.path for each in files.additions.values() if each.name not in pairing.seen]
        if logs := [log.path for log in files.older]:
            self._older_stamps[session_id] = _file_stamp(logs)
            unseen += logs if self._older_stamps[session_id] != pairing.older_stamp else []
        if pairing.chosen is False or not (unseen or files.problem or is_named(self._trust, [session_id])):
            return False
        self._stamps[session_id] = now = stamp([files.problem, _file_stamp(unseen)])
        return not (self._mirror.is_automatic and now == pairing.held_stamp)

    def _offer_older(self, due: set[str]) -> None:
        """Each subagent has a folder of its own there, so only the headers show what goes together."""
        mirror, logs = self._mirror, []
        for session_id, files in mirror.files.items():
            if files.older and not files.problem:
                is_told = session_id in due and mirror.covers(session_id)
                with self._holding(session_id) if is_told else suppress(Refusal, OSError):
                    logs.append(older.offered(session_id, files.older))
        for family in families(logs):
            root = family[0].id
            if mirror.covers(root) and any(log.id in due for log in family):
                with self._holding(root):
                    place = partial(layout.local_cwd, mirror.root, mirror.files[root].older[0].folder)
                    if self._is_wanted(root):
                        self._add(Offer(family, place), None)

    def _offer_additions(self, session_id: str, files: Files) -> None:
        if files.problem:
            raise Refusal(files.problem)
        if not files.additions or not self._is_wanted(session_id):
            return
        found, seen = chains.longest(files.additions), self._mirror.pairing(session_id).seen
        if not found and not files.older and not self._attempt.catalog.with_ids([session_id]):
            raise Refusal("the start of this conversation is not in this checkout")
        for chain in found:
            if chain[-1].name not in seen or is_named(self._trust, [session_id]):
                offer, newest = chains.offer(self._mirror.root, session_id, chain)
                self._add(offer, _Added(chain, newest))

    def _add(self, offer: Offer, added: _Added | None) -> None:
        offer.is_trusted = is_named(self._trust, (log.id for log in offer.logs))
        self._offers[offer] = added

    def _is_wanted(self, session_id: str) -> bool:
        found = self._attempt.catalog.with_ids([session_id]).get(session_id)
        if self._mirror.pairing(session_id).chosen is False:
            return False
        if found and found[0].fault:
            raise Refusal(f"it is damaged here ({found[0].problem}); run `dsh-steward doctor`")
        if found and paths.is_within(found[0].cwd or "", str(self._mirror.root)):
            return True
        if session_id in self._sent_away:
            self._mirror.edit(session_id).was_here = True
            return False
        if found:
            raise Refusal("this id belongs to a session of another project")
        return True

    @cached_property
    def _sent_away(self) -> set[str]:
        """If not here now. One that was deleted before any sync saw it is known only to the trash."""
        deleted = {member.id for entry in trash.entries(self._attempt.home) for member in entry.members}
        return deleted | {key for key, pairing in self._mirror.pairings.items() if pairing.was_here}

    def _note_agreement(self, offer: Offer, receipt: Receipt, ours: Session, marks: ArchiveMarks) -> None:
        """The next addition continues the newest one that says all that this home does."""
        pairing, added = self._mirror.edit(offer.id), self._offers[offer]
        is_level = not receipt.ours_has_more
        if added:
            marks.take(pairing, ours, added.newest, is_new=receipt.is_new)
            if not is_level and pairing.last is not None:
                return
            pairing.last, title = added.chain[-1].name, offer.title.text if offer.title else None
        elif pairing.last in (None, OLDER_LOGS) or (is_level and receipt.has_changed):
            pairing.last, title, pairing.archived = OLDER_LOGS, ours.title, marks.is_archived(ours)
        else:
            return
        pairing.title_stamp, pairing.messages = stamp([title]), receipt.messages if is_level else None

    def _note_seen(self, offer: Offer, receipt: Receipt) -> None:
        mirror, added = self._mirror, self._offers[offer]
        mirror.edit(offer.id).was_here = mirror.edit(receipt.id).was_here = True
        mirror.edit(offer.id).home_stamp = None
        if added:
            mirror.edit(offer.id).seen.update(addition.name for addition in added.chain)
        for session_id in [offer.id] if added else [log.id for log in offer.logs]:
            pairing = mirror.edit(session_id)
            if not added:
                pairing.older_stamp = self._older_stamps[session_id]
            if session_id not in self._held:
                pairing.not_imported = pairing.held_stamp = None

    @contextmanager
    def _holding(self, session_id: str) -> Iterator[None]:
        """One that is held back stops no other. An I/O error may pass, so the next sync looks again."""
        try:
            yield
        except MustWait as wait:
            self._mirror.waiting[session_id] = str(wait)
        except (Refusal, OSError) as error:
            pairing = self._mirror.edit(session_id)
            pairing.not_imported = self._mirror.report_held(session_id, error, pairing.not_imported)
            pairing.held_stamp = None if isinstance(error, OSError) else self._stamps.get(session_id)
            self._held.add(session_id)


def _file_stamp(files: list[str]) -> int:
    stats = []
    for path in sorted(files):
        with suppress(FileNotFoundError):  # git is replacing it, which starts another sync
            stats.append(os.lstat(path))
    return stamp((stat.st_ino, stat.st_size, stat.st_ctime_ns) for stat in stats)
