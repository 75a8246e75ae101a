"""Frees attachments that nothing needs: no log, no draft, and no step whose result is still to be logged."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dsh_steward.worker.core import durable
from dsh_steward.worker.core.clock import SECOND_MS, now_ms
from dsh_steward.worker.core.errors import MustWait, Refusal, describe
from dsh_steward.worker.dsh import paths, stored_attachments
from dsh_steward.worker.dsh.attachments import ID_PREFIX, AttachmentStore
from dsh_steward.worker.dsh.stored_attachments import Stored
from dsh_steward.worker.host import link
from dsh_steward.worker.queries import attachment_needs
from dsh_steward.worker.state import loose_attachments
from dsh_steward.worker.transaction.attempt import Attempt

LOCK = "erasing"
# dsh stores a prompt's images first and takes the prompt next. Nothing tells of that, so it gets this long.
ADMISSION_MS = 3 * SECOND_MS


class Selection:
    """Sorts attachments into those that can go, those that others use, and those that must wait."""

    def __init__(self, attempt: Attempt, digests: Collection[str], leaving: Collection[str]) -> None:
        self._attempt = attempt
        self._store = AttachmentStore(attempt.home.root)
        # Earlier ones come too: their erasure may have been killed, or may have had to leave them.
        earlier = loose_attachments.digests(attempt.steward.state)
        self._digests = {*digests, *earlier}
        self._leaving = leaving
        stored = (Stored(self._store, digest) for digest in sorted(self._digests))
        self.unneeded = {each.digest: each for each in stored if each.exists}
        self.already_gone = earlier - self.unneeded.keys()
        self.used: dict[str, str] = {}  # by whom
        self.postponed: dict[str, str] = {}  # why
        self._marked: dict[str, Stored] = {}

    def choose(self) -> None:
        if not self._attempt.dry_run:
            for each in self.unneeded.values():
                each.put_back()
        self._ask_logs()
        # An upload from now on shows in the mark. An earlier one is known to dsh, or in a log by then.
        if not self._attempt.dry_run:
            self._marked = dict(self.unneeded)
            for each in self._marked.values():
                try:
                    each.mark()
                except OSError as error:
                    self._postpone([each.digest], f"it cannot be removed ({describe(error)})")
        self._ask_dsh()
        self._ask_logs()
        if not self._attempt.dry_run:
            loose_attachments.add(self._attempt.steward.state, self.unneeded.keys() | self.postponed.keys())

    def free(self) -> list[Stored]:
        """Call once the logs in `leaving` are gone. Returns what was removed."""
        if self._attempt.dry_run:
            return list(self.unneeded.values())
        if any(map(durable.exists, self._leaving)):  # one that could not be erased after all
            self._leaving = ()
            self._ask_logs()
        if any(each.is_image for each in self.unneeded.values()):
            for path in stored_attachments.derived_images(self._store):
                durable.remove(Path(path))
        removed = []
        for each in list(self.unneeded.values()):
            if each.remove_if_marked():
                removed.append(self._marked.pop(each.digest))
            else:
                self._postpone([each.digest], "it has just been uploaded again")
        durable.sync_all(
            list(filter(durable.exists, {folder for each in removed for folder in each.folders}))
        )
        return removed

    def forget_settled(self) -> None:
        if not self._attempt.dry_run:
            loose_attachments.drop(self._attempt.steward.state, self._digests - self.postponed.keys())

    def release(self) -> None:
        for each in self._marked.values():
            with suppress(OSError):  # dsh reads a marked one all the same
                each.unmark()

    def _ask_logs(self) -> None:
        if self.unneeded:
            needs = attachment_needs.survey(self._attempt.steward, self._leaving)
            for digest, log in needs.users().items():
                if self.unneeded.pop(digest, None):
                    self.used[digest] = self._holder(Path(log))
            if needs.doubt:
                self._postpone(self.unneeded, needs.doubt)

    def _ask_dsh(self) -> None:
        if not self.unneeded:
            return
        try:
            self._attempt.steward.host.route()  # raises if some dsh cannot be asked
            if bridges := link.connect_all(self._attempt.home.run):
                newest = max(each.uploaded_at for each in self.unneeded.values())
                time.sleep(min(max(newest + ADMISSION_MS - now_ms(), 0), ADMISSION_MS) / SECOND_MS)
            answers = [bridge.uploads() for bridge in bridges]
        except (MustWait, Refusal) as obstacle:
            self._postpone(self.unneeded, f"dsh cannot be asked what its drafts hold ({obstacle})")
            return
        for uploads in answers:
            self._postpone(
                [each.removeprefix(ID_PREFIX) for each in uploads.drafts], "a draft in dsh holds it"
            )
            for began in uploads.steps_began_at:
                images = [each for each in self.unneeded.values() if each.is_image]
                recent = [each.digest for each in images if each.uploaded_at >= began]
                self._postpone(recent, "a running turn may have read it")

    def _postpone(self, digests: Collection[str], reason: str) -> None:
        self.postponed |= {digest: reason for digest in list(digests) if self.unneeded.pop(digest, None)}

    def _holder(self, log: Path) -> str:
        home = self._attempt.home
        if log.is_relative_to(home.trash):
            return "a session in the trash"
        return (
            "a session in the quarantine"
            if log.is_relative_to(home.quarantine)
            else paths.unescape(log.parent.name)
        )


@contextmanager
def selecting(
    attempt: Attempt, digests: Collection[str], leaving: Collection[str] = ()
) -> Iterator[Selection]:
    """The caller holds `LOCK`. The logs at or under the paths in `leaving` are about to go."""
    selection = Selection(attempt, digests, leaving)
    try:
        selection.choose()
        yield selection
    finally:
        selection.release()
