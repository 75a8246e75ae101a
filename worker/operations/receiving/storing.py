"""Turns a plan into one unit of a transaction."""

import os
from collections import deque
from collections.abc import Iterator

from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh import compose, header, paths, writing
from dsh_steward.worker.dsh.attachments import AttachmentStore
from dsh_steward.worker.dsh.log import Log
from dsh_steward.worker.dsh.paths import LogName
from dsh_steward.worker.dsh.registry import Registry
from dsh_steward.worker.host.change import Arrangement, Change, Placement, default_title
from dsh_steward.worker.operations.receiving.plan import Plan, Write
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.transaction.attempt import Attempt
from dsh_steward.worker.transaction.commit import Transaction
from dsh_steward.worker.transaction.journal import Step, Unit

EVENT = "session.imported"


class Storing:
    """The sessions that it replaces are under lease."""

    def __init__(self, attempt: Attempt, current: Transaction, compressed: bool) -> None:
        self._attempt = attempt
        self._current = current
        self._compressed = compressed
        self._store = AttachmentStore(attempt.home.root)
        self._registry: Registry = attempt.registry()

    def unit(self, plan: Plan) -> Unit:
        unit = Unit(_results(plan), [self._step(write) for write in plan.writes], self._change(plan))
        unit.relabel = [write.pair.id for write in plan.writes]
        unit.replaces_history = any(write.theirs for write in plan.writes)
        self._add_attachments(plan)  # after the logs are staged, so that no erasure takes them for unused
        return unit

    def _step(self, write: Write) -> Step:
        pair = write.pair
        if pair.ours:
            return self._current.rewrite(pair.ours.folder, pair.ours.folder, self._rewritten(write))
        target = paths.folder_for(write.fields.get("cwd"), pair.id)
        is_ready = write.theirs and not write.theirs.is_torn and write.fields == pair.theirs.fields
        if self._attempt.dry_run or not is_ready or pair.theirs.name.compressed != self._compressed:
            return self._current.build(target, self._rewritten(write))
        # The usual case needs no second copy.
        if addition := self._addition(write):
            with open(pair.theirs.path, "ab") as file:
                file.write(addition)
        step = self._current.build(target, [])
        os.rename(pair.theirs.folder, self._current.staging.folder_path(step))
        return step

    def _rewritten(self, write: Write) -> writing.Logs:
        pair = write.pair
        if write.theirs is None and pair.ours:
            with Log(f"{self._attempt.home.sessions}/{pair.ours.folder}/{pair.ours.log}") as log:
                name = pair.ours.log_name
                yield name, writing.copy_with(log, header.read(log, name)[1], self._addition(write))
        else:
            with Log(pair.theirs.path) as log:
                yield LogName(pair.theirs.name.version, self._compressed), self._converted(log, write)

    def _converted(self, log: Log, write: Write) -> Iterator[bytes]:
        """dsh rejects a store with both plain and compressed logs. The lines stay the same bytes."""
        yield writing.header_bytes(write.fields, self._compressed)
        if log.compressed != self._compressed:
            yield from (writing.framed(block, self._compressed) for block in log.all_lines(log.body_start))
        elif write.theirs and write.theirs.can_be_added_to:
            yield from writing.mended_body(log)
        else:
            yield from log.stored(log.body_start, log.size)
        yield self._addition(write)

    def _addition(self, write: Write) -> bytes:
        addition = (
            writing.event_bytes(write.drafts, write.next_seq, self._compressed) if write.drafts else b""
        )
        if write.title:
            titled, seq = (
                [compose.title(compose.clean_title(write.title.text))],
                write.next_seq + len(write.drafts),
            )
            addition += writing.event_bytes(titled, seq, self._compressed, write.title.time)
        return addition

    def _change(self, plan: Plan) -> Change:
        offer, root = plan.match.offer, plan.match.pairs[0]
        cwd = root.theirs.cwd
        if root.ours or root.theirs.header.origin:
            return Change()
        change = Change(archive=[root.id] * offer.is_archived, pin=[root.id] * offer.is_pinned)
        if cwd and (offer.is_grouped or cwd != root.theirs.header.cwd):
            change.place.append(Placement(root.id, cwd))
            title = offer.workspace_title
            is_own_title = title and title != default_title(root.theirs.header.cwd or "")
            if title and is_own_title and cwd not in self._registry.workspace_at and os.path.isdir(cwd):
                change.arrange.append(Arrangement(cwd, title))
        return change

    def _add_attachments(self, plan: Plan) -> None:
        sources = plan.match.offer.attachments
        for attachment in plan.attachments:
            source = sources.get(attachment.digest)
            if self._attempt.dry_run:
                deque(source() if source else (), maxlen=0)  # which checks its checksum
            elif source:
                self._store.add(attachment, source())
            elif not self._store.claim(attachment):
                raise Refusal(f"its {attachment.kind} {attachment.id} has just been erased")


def _results(plan: Plan) -> list[Result]:
    match, root = plan.match, plan.match.pairs[0]
    cwd = root.ours.cwd if root.ours else root.theirs.cwd
    notes = list(plan.notes)
    if not root.ours and cwd and not os.path.isdir(cwd):
        notes.append("its folder does not exist")
    if match.is_fork and not root.ours:
        original = match.offer.id
        results = [
            Result(
                original,
                "session.diverged",
                reason="; ".join(["both kept", *notes]),
                before=original,
                after=root.id,
            ),
            Result(root.id, "session.created", reason="diverged", before=original, after=cwd),
        ]
    else:
        has_more = any(write.theirs for write in plan.writes)
        what = "new" if not root.ours else "fast-forward" if has_more else "updated"
        results = [Result(root.id, EVENT, reason="; ".join([what, *notes]), after=cwd)]
    children = (write.pair for write in plan.writes if write.pair is not root)
    return results + [
        Result(pair.id, EVENT, reason="fast-forward" if pair.ours else "new", after=cwd, follower=True)
        for pair in children
    ]
