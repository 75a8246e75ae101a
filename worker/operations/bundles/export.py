"""Writes conversations to a bundle. It only reads the home, and needs nothing of a running dsh."""

import os
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

from dsh_steward.worker.catalog.scan import Depth
from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core import durable
from dsh_steward.worker.core.errors import Contended, Refusal, StewardError
from dsh_steward.worker.dsh import attachments, header, paths
from dsh_steward.worker.dsh.attachments import Attachment, AttachmentStore
from dsh_steward.worker.dsh.damage import Damage
from dsh_steward.worker.dsh.log import Log
from dsh_steward.worker.dsh.registry import Registry
from dsh_steward.worker.operations.bundles import reading, writing
from dsh_steward.worker.operations.bundles.manifest import Conversation, StoredLog
from dsh_steward.worker.operations.bundles.writing import Writer
from dsh_steward.worker.queries import belongings, rules
from dsh_steward.worker.queries.belongings import Belongings
from dsh_steward.worker.requests.carrying import Export
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.transaction.attempt import Attempt

EVENT = "session.exported"


def export(attempt: Attempt, request: Export) -> None:
    out = _destination(attempt, request)
    with attempt.alone(f"bundle:{_unfinished(out)}"):
        if ids := _written_by(attempt.job, out):  # by an attempt that was killed before it could say so
            durable.sync(out.parent)
            attempt.record(Result(each, EVENT, after=str(out)) for each in attempt.without_result(ids))
            return
        if durable.exists(out) and not request.overwrite:
            raise Refusal(f"{out} exists; choose another name, or replace it with --overwrite")
        chosen = _chosen(attempt, request)
        if not chosen:
            raise Refusal("there is no conversation to export")
        if attempt.dry_run:
            attempt.record(Result(each.root.session.id, EVENT, after=str(out)) for each in chosen)
        else:
            attempt.record(_write(attempt, chosen, out))


def _destination(attempt: Attempt, request: Export) -> Path:
    if bool(request.ids) == request.all:
        raise Refusal("name the conversations to export, or ask for all of them")
    if not os.path.isabs(request.out):
        raise Refusal(f"{request.out!r} is not an absolute path")
    if not request.out.lower().endswith(".zip"):
        raise Refusal("a bundle's name must end in .zip")
    out = Path(request.out)
    if not out.parent.is_dir():
        raise Refusal(f"{out.parent} is not an existing directory")
    if paths.is_within(os.path.realpath(out.parent), os.path.realpath(attempt.home.sessions)):
        raise Refusal("a bundle cannot be put among dsh's sessions")
    return out


def _unfinished(out: Path) -> Path:
    """The same each time, so that the next export clears what a killed one has left."""
    return out.with_name(f".{out.name[:60]}.unfinished")


def _written_by(job: str, out: Path) -> list[str]:
    with suppress(FileNotFoundError, Refusal), reading.opened(str(out)) as archive:
        found = archive.manifest()
        return [each.id for each in found.conversations if found.job == job]
    return []


def _chosen(attempt: Attempt, request: Export) -> list[Belongings]:
    catalog = attempt.catalog
    catalog.refresh(Depth.EVERYTHING if request.all else Depth.ARRIVALS)
    if request.all:
        doubled = catalog.doubled_ids()
        attempt.resolve(doubled)  # which refuses each
        sessions = [each for each in catalog.sessions() if each.id not in doubled]
    else:
        sessions = attempt.resolve(request.ids)
        named = {session.id for session in sessions}
        parents = catalog.with_ids(
            each.parent for each in sessions if each.parent and each.parent not in named
        )
        sessions = attempt.permitted(
            sessions,
            lambda each: "a subagent is exported only with its parent" if each.parent in parents else None,
        )
    return belongings.of(attempt.steward, attempt.permitted(sessions, rules.why_not_copy))


def _write(attempt: Attempt, chosen: list[Belongings], out: Path) -> list[Result]:
    """The file appears whole or not at all, and only then is anything reported as exported."""
    unfinished, results = _unfinished(out), []
    unfinished.unlink(missing_ok=True)
    try:
        with (
            open(unfinished, "xb", opener=durable.private) as file,
            writing.bundle(file, attempt.job) as writer,
        ):
            packer = _Packer(attempt, writer)
            for each in chosen:
                try:
                    note = packer.pack(each)
                    results.append(Result(each.root.session.id, EVENT, reason=note, after=str(out)))
                except Refusal as refusal:
                    attempt.reject([(each.root.session.id, refusal)])
        if not results:
            raise StewardError("none of the conversations could be read, so no bundle was written")
        durable.sync(unfinished)
        unfinished.replace(out)
    finally:
        unfinished.unlink(missing_ok=True)
    durable.sync(out.parent)
    return results


class _Packer:
    def __init__(self, attempt: Attempt, writer: Writer) -> None:
        self._attempt = attempt
        self._writer = writer
        self._store = AttachmentStore(attempt.home.root)
        self._titles = {
            each.path: each.title for each in Registry.read(attempt.home.storages).workspaces.values()
        }
        self._is_folder = cache(os.path.isdir)

    def pack(self, conversation: Belongings) -> str | None:
        """Returns what is wrong with it. A backup takes it all the same."""
        root, logs, named = conversation.root, [], list[Attachment]()
        with ExitStack() as held:
            for session, log in self._opened(held, conversation.sessions):
                logs.append(self._pack_log(session, log, named))
        named = attachments.distinct(named)
        present = [each for each in named if self._writer.add_attachment(self._store, each)]
        self._writer.conversations.append(
            Conversation(
                logs,
                sorted({each.digest for each in present}),
                workspace=self._titles.get(root.workspace or ""),
                archived=root.archived,
                pinned=root.pinned,
                folder_was_gone=not self._is_folder(root.session.cwd or "/"),
            )
        )
        if problem := next((each.problem for each in conversation.sessions if each.problem), None):
            return f"it is damaged ({problem})"
        return (
            f"{len(named) - len(present)} of its attachments are missing here" if present != named else None
        )

    def _opened(self, held: ExitStack, sessions: list[Session]) -> list[tuple[Session, Log]]:
        """All at once: an open log stays readable whatever is moved meanwhile."""
        home = self._attempt.home
        with writing.reading_home():
            try:
                return [
                    (each, held.enter_context(Log(f"{home.sessions}/{each.folder}/{each.log}")))
                    for each in sessions
                ]
            except FileNotFoundError:
                self._attempt.catalog.refresh()
                raise Contended("a session has moved") from None

    def _pack_log(self, session: Session, log: Log, named: list[Attachment]) -> StoredLog:
        with writing.reading_home():
            stored = StoredLog(header.read(log, session.log_name)[1], log.compressed)
            start = log.read(0, log.body_start)
            with suppress(Damage):
                named.extend(attachments.named_in(log.all_lines(log.body_start)))
        self._writer.add_log(stored, start, log.stored(log.body_start, log.size), log.size)
        return stored
