"""Puts what is new in one conversation into one addition."""

from contextlib import ExitStack
from typing import BinaryIO

from msgspec.structs import replace

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.dsh import attachments, events, header
from dsh_steward.worker.dsh.attachments import Attachment, AttachmentStore
from dsh_steward.worker.dsh.log import Log
from dsh_steward.worker.operations.bundles import writing
from dsh_steward.worker.operations.bundles.manifest import Conversation, StoredLog
from dsh_steward.worker.operations.projects.screening import Screen
from dsh_steward.worker.operations.receiving import contents, history
from dsh_steward.worker.operations.receiving.contents import Title

MAX_ATTACHMENT_BYTES = 50 << 20  # together, in one addition. Above this GitHub warns of a large file


class _Tail:
    """The whole frames of one log that the last addition lacks."""

    def __init__(self, session: Session, log: Log, last: StoredLog | None) -> None:
        self.session, self.log = session, log
        self.fields = header.read(log, session.log_name)[1]
        is_alike = last and (last.header.get("version"), last.compressed) == session.log_name
        resumed = log.resume(last.end) if last and last.end and is_alike else None
        self.is_resumed = resumed is not None
        self.start = resumed or log.body_start
        self.end = log.whole_end(self.start)
        self.says_something = False  # a fork's inherited events do not count
        self.title: Title | None = None
        self.attachments: list[Attachment] = []
        for block in log.lines(self.start, self.end):
            self._read(block)

    def _read(self, block: bytes) -> None:
        self.attachments += attachments.named_in([block])
        for event in events.decode([block]):
            if event.type == "session/title":
                self.title = contents.title_in(event)
            elif contents.ends_inheritance(event):
                self.says_something = False
            elif not self.says_something and event.seq >= self.fields.get("seedLength", 0):
                self.says_something = not history.is_housekeeping(event)


class News:
    """What a conversation has that its last addition lacks. The logs stay open as long as `held`."""

    def __init__(
        self, home: Home, held: ExitStack, sessions: list[Session], last: Conversation | None
    ) -> None:
        self._store = AttachmentStore(home.root)
        self._last = last
        stored = {log.id: log for log in last.logs} if last else {}
        self._tails = [
            _Tail(
                each,
                held.enter_context(Log(f"{home.sessions}/{each.folder}/{each.log}")),
                stored.get(each.id),
            )
            for each in sessions
        ]
        carried = set(last.attachments if last else ())
        named = attachments.distinct(each for tail in self._tails for each in tail.attachments)
        self.attachments = [each for each in named if each.digest not in carried]
        self.title = self._tails[0].title
        self.says_something = any(tail.says_something for tail in self._tails)
        self.is_resumed = all(tail.is_resumed for tail in self._tails)

    def require_attachments(self) -> None:
        """Without one, the conversation would fail at every turn in another clone."""
        total = 0
        for attachment in self.attachments:
            size = self._store.size(attachment)
            if size is None:
                raise _lacks(attachment)
            total += size
        if total > MAX_ATTACHMENT_BYTES:
            raise Refusal(
                f"held back: its new attachments take {total >> 20} MiB, over the limit of "
                f"{MAX_ATTACHMENT_BYTES >> 20} MiB; `dsh-steward export` carries any size"
            )

    def require_no_credential(self, screen: Screen) -> None:
        for tail in self._tails:
            screen.check_lines(tail.log.lines(tail.start, tail.end), tail.session.id)
        for attachment in self.attachments:
            if attachment.kind == "file":
                screen.check_file(
                    writing.stored_attachment(self._store, attachment), self._tails[0].session.id
                )

    def write(
        self, file: BinaryIO, job: str, *, with_logs: bool, archived: bool, marked_at: int
    ) -> Conversation:
        """A rename or an archive mark leaves the logs out, so that it cannot part two clones' histories."""
        last = self._last
        with writing.bundle(file, job) as writer:
            if last and not with_logs:
                logs, digests = [_unchanged(log) for log in last.logs], last.attachments
            else:
                logs = [_written(writer, tail) for tail in self._tails]
                if lost := [
                    each for each in self.attachments if not writer.add_attachment(self._store, each)
                ]:
                    raise _lacks(lost[0])
                digests = sorted(
                    {*(last.attachments if last else ()), *(each.digest for each in self.attachments)}
                )
            title = self.title or (last.title if last else None)
            writer.conversations.append(
                Conversation(logs, digests, archived=archived, title=title, marked_at=marked_at)
            )
        return writer.conversations[0]


def _written(writer: writing.Writer, tail: _Tail) -> StoredLog:
    log = tail.log
    stored = StoredLog(
        tail.fields,
        log.compressed,
        continues_at=tail.start - log.body_start,
        end=log.bookmark(tail.end),
    )
    if tail.end > tail.start:
        start = b"" if stored.continues_at else log.read(0, log.body_start)
        writer.add_log(stored, start, log.stored(tail.start, tail.end), tail.end - tail.start)
    return stored


def _unchanged(log: StoredLog) -> StoredLog:
    return replace(
        log, entry=None, sha256="", header_bytes=0, continues_at=log.end.body_bytes if log.end else 0
    )


def _lacks(attachment: Attachment) -> Refusal:
    return Refusal(
        f"held back: its {attachment.kind} {attachment.id} is missing or damaged; run `dsh-steward doctor`"
    )
