"""Reads from a log what is worth finding, from where the last reading stopped."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import BytesIO
from itertools import chain, filterfalse
from pathlib import Path

import msgspec
from msgspec import Struct

from dsh_steward.worker.catalog.search.chunks import Entry
from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.dsh import events, header, messages
from dsh_steward.worker.dsh.damage import Damage
from dsh_steward.worker.dsh.log import Bookmark, Log
from dsh_steward.worker.dsh.messages import Part, Source

RETRY_STAMP = 1  # of a log that was not read to its end, so that it differs from the catalog's
SEARCH_TOOL = "search_sessions"
_SEARCH_COMMAND = re.compile(r'"command":\s*"(?:\S*/)?dsh-steward search ')

# Context that dsh adds to many conversations in the same words, or copies from another one.
_BOILERPLATE_FORMS = frozenset({"snapshot", "instructions", "catalog", "recall"})
_BOILERPLATE_SOURCES = frozenset(
    {
        "@deepseek-ai/dsh-system-prompt",
        "agent-instructions",
        "model-selection",
        "plan-mode",
        "repeat-tool-reminder",
        "runtime-context",
        "session-reference",
        "skill-catalog",
        "time-context",
        "tmux-context",
        "tool-registry",
        "user-approval",
        "working-directory",
    }
)
_SUBAGENT_GUIDANCE = 'Your parent agent id is "'
_TYPES = messages.TYPES | {"session/title", "session/end-seed"}
# dsh writes the type first, so most of a log's bytes need no parsing.
_is_unwanted = re.compile(rf'{{"type":"(?!(?:{"|".join(_TYPES)})")'.encode()).match


class Position(Struct, array_like=True):
    """What it takes to go on reading a log that has grown."""

    log: str = ""
    size: int = 0
    inode: int = 0
    modified_ns: int = 0
    bookmark: Bookmark | None = None
    last_seq: int = -1  # the lines of a torn tail come again once their frame is whole
    searches: set[str] = set()  # the ids of the model's own searches that have no result yet


class Indexed(Struct):
    """The fields are the columns of the table `logs`, in order."""

    number: int
    id: str
    stamp: int = 0
    created_at: int = 0
    last_time: int = 0
    title_seq: int = -1
    source: str | None = None
    own_seq: int = 0
    position: bytes | None = None


class _Title(Struct):
    title: str


class _SeedEnd(Struct):
    inherited: bool = False


_event, _title, _seed_end = events.reader(events.Event), events.reader(_Title), events.reader(_SeedEnd)
_read_string = events.reader(str)
_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Position).decode


class Reader:
    """`row` is complete once `entries` has ended."""

    def __init__(self, sessions: Path, session: Session, last: Indexed) -> None:
        self._path = f"{sessions}/{session.folder}/{session.log}"
        self._session = session
        self._last = last
        self._position = Position()
        self.row = Indexed(last.number, last.id, session.stamp, session.created_at or 0)
        self.goes_on = False  # from the last reading, whose entries then stay. Known by the first entry

    def entries(self) -> Iterator[Entry]:
        """What lies before any damage stays searchable."""
        try:
            with suppress(Damage), Log(self._path) as log:
                yield from self._read(log)
        except OSError:
            self.row.stamp = self.row.stamp and RETRY_STAMP  # with none, the catalog is the one to retry

    def _read(self, log: Log) -> Iterator[Entry]:
        session = self._session
        # Before version 2 only the header tells of a fork. That of a sound log needs no second check.
        if session.fault or session.log_name.version < header.FIRST_VERSION_WITH_IS_SEEDED:
            self._note_source(log)
        start = self._resume(log) or log.body_start
        position, (end, damage) = self._position, log.sound_end(start)
        torn = log.torn_lines(end) if end < log.size and not damage else ()
        yield from self._entries_in(chain(log.lines(start, end), torn), position.last_seq)
        if self.row.own_seq:
            self._note_source(log)
        position.log, position.bookmark = self._session.log, log.bookmark(end)
        position.inode, position.size, position.modified_ns = log.stat.st_ino, log.size, log.stat.st_mtime_ns
        self.row.position = _encode(position)

    def _note_source(self, log: Log) -> None:
        found, fields = header.read(log, self._session.log_name)
        self.row.source = found.parent_session
        if isinstance(length := fields.get("seedLength"), int) and 0 <= length < 2**53:
            self.row.own_seq = length

    def _resume(self, log: Log) -> int | None:
        if not self._last.position:
            return None
        position = _decode(self._last.position)
        was_written = position.inode == log.stat.st_ino and position.modified_ns != log.stat.st_mtime_ns
        was_edited = was_written and log.size <= position.size
        if not position.bookmark or position.log != self._session.log or was_edited:
            return None
        if start := log.resume(position.bookmark):
            self.goes_on, self._position = True, position
            self.row = msgspec.structs.replace(self._last, stamp=self.row.stamp, position=None)
        return start

    def _entries_in(self, blocks: Iterable[bytes], seen: int) -> Iterator[Entry]:
        for line in filterfalse(_is_unwanted, chain.from_iterable(map(BytesIO, blocks))):
            try:
                event = _event(line)
                if event.type not in _TYPES or event.seq <= seen or event.is_copy:
                    continue
                self._position.last_seq = event.seq
                entry = self._entry(event)
            except Damage:  # one bad line does not hide those after it
                continue
            if entry and entry.text:
                self.row.last_time = max(self.row.last_time, entry.time)
                yield entry

    def _entry(self, event: events.Event) -> Entry | None:
        if event.type == "session/end-seed":
            if _seed_end(event.data).inherited:
                self.row.own_seq = event.seq
            return None
        if event.type == "session/title":
            self.row.title_seq = event.seq
            return Entry(event.seq, "title", event.time, _title(event.data).title)
        role, body = messages.read(event)
        if source := body.source:
            if source.call_id in self._position.searches:
                self._position.searches.remove(source.call_id)  # some providers use an id again
                return None
            if role == "context" and _is_boilerplate(source):
                return None
        parts = messages.unwrapped(body.content)
        return Entry(event.seq, role, event.time, "\n".join(filter(None, map(self._text, parts))))

    def _text(self, part: Part) -> str:
        if part.type == "tool-call":
            if part.name == SEARCH_TOOL or _SEARCH_COMMAND.search(part.arguments):
                self._position.searches |= {part.id} - {""}
                return ""
            return _unescaped(messages.part_text(part))
        return "" if part.text.startswith(_SUBAGENT_GUIDANCE) else messages.part_text(part)


def _is_boilerplate(source: Source) -> bool:
    return source.form in _BOILERPLATE_FORMS or (source.plugin or source.kind) in _BOILERPLATE_SOURCES


def _unescaped(call: str) -> str:
    """Arguments are JSON, while people remember a path or a line of code without its escapes."""
    if "\\" not in call:
        return call
    # The whole call is made one JSON string, by escaping the quotes that are not escaped yet.
    quoted = call.replace("\\\\", "\\u005c").replace('\\"', '"').replace('"', '\\"').replace("\n", "\\n")
    try:
        return _read_string(f'"{quoted}"'.encode())
    except Damage:
        return call
