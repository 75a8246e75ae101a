"""Reads one session folder into a catalog row, from where the last reading stopped."""

import os
import stat
from collections.abc import Iterator
from copy import copy
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from dsh_steward.worker.catalog.scan import stamp_of
from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core.errors import describe
from dsh_steward.worker.dsh import events, header, paths
from dsh_steward.worker.dsh.damage import Damage, Fault
from dsh_steward.worker.dsh.header import Header
from dsh_steward.worker.dsh.log import Bookmark, Log
from dsh_steward.worker.dsh.summary import Summary


class Checkpoint(Struct, array_like=True):
    """The state after the last whole frame. A torn tail's lines may yet be rewritten."""

    bookmark: Bookmark
    summary: Summary
    inode: int
    size: int
    modified_ns: int


class Detail(Struct, array_like=True):
    header: Header | None = None
    summary: Summary = msgspec.field(default_factory=Summary)
    checkpoint: Checkpoint | None = None


encode_detail = msgspec.msgpack.Encoder().encode
decode_detail = msgspec.msgpack.Decoder(Detail).decode

StoredForm = tuple[tuple[Any, ...], bytes]  # the row and the detail


def stored_form(session: Session, detail: Detail) -> StoredForm:
    return msgspec.structs.astuple(session), encode_detail(detail)


def stored_forms(
    sessions: Path, batch: int, folders: list[str]
) -> Iterator[tuple[list[str], list[StoredForm]]]:
    """For so many folders at a time, the sessions that are there."""
    for start in range(0, len(folders), batch):
        some = folders[start : start + batch]
        examined = (examine(sessions, folder, None, copied=False) for folder in some)
        yield some, [stored_form(*found) for found in examined if found]


def examine(
    sessions: Path, folder: str, last: Detail | None, *, copied: bool
) -> tuple[Session, Detail] | None:
    """None if no session is there. `copied` vouches that a new file holds the last one's events."""
    path = f"{sessions}/{folder}"
    session = Session(folder, paths.unescape(folder.partition("/")[2]))
    detail = Detail()
    try:
        folder_stat = os.lstat(path)
        if stat.S_ISREG(folder_stat.st_mode) and folder.endswith(paths.LOG_SUFFIXES):
            raise Damage(Fault.LOOSE_LOG, "a log lies directly in a project folder")
        if not stat.S_ISDIR(folder_stat.st_mode) or not (names := paths.generations(path)):
            return None
        session.log = str(names[-1])
        with Log(f"{path}/{session.log}") as log:
            session.stamp, session.folder_time = stamp_of(log.stat), folder_stat.st_mtime_ns
            session.bytes = log.size
            detail.header = found = header.read(log, names[-1])[0]
            resumable = last if last and (copied or last.header == found) else None
            session.torn = int(read_body(log, detail, resumable, copied))
        _require_placed(sessions, folder, found)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except Damage as damage:
        session.fault, session.problem = damage.fault.value, str(damage)
        if detail.header and not is_placed(sessions, folder, detail.header):
            session.fault = Fault.MISPLACED.value
    except OSError as error:
        session.fault, session.problem, session.stamp = Fault.UNREADABLE.value, describe(error), 0
        if last and not copied:  # an error while looking must not part a child from its parent
            detail = Detail(last.header, last.summary)
    _describe(session, detail)
    return session, detail


def read_body(log: Log, detail: Detail, last: Detail | None = None, copied: bool = False) -> bool:
    """Fills in `detail`, as far as the log is sound, and says whether its tail is torn."""
    start = log.body_start
    if last and (checkpoint := last.checkpoint) and (copied or _only_grew(log, checkpoint)):
        resumed = log.resume(checkpoint.bookmark)
        if resumed is not None:
            start = resumed
            detail.summary = checkpoint.summary
    end, damage = log.sound_end(start)
    detail.summary.fold(events.decode(log.lines(start, end)))
    if damage:
        raise damage
    whole = copy(detail.summary) if end < log.size else detail.summary
    detail.checkpoint = Checkpoint(log.bookmark(end), whole, log.stat.st_ino, log.size, log.stat.st_mtime_ns)
    if end < log.size:
        detail.summary.fold(events.decode(log.torn_lines(end)))
    return end < log.size


def _only_grew(log: Log, checkpoint: Checkpoint) -> bool:
    untouched = (log.size, log.stat.st_mtime_ns) == (checkpoint.size, checkpoint.modified_ns)
    return log.stat.st_ino == checkpoint.inode and (untouched or log.size > checkpoint.size)


def _require_placed(sessions: Path, folder: str, found: Header) -> None:
    if not is_placed(sessions, folder, found):
        raise Damage(Fault.MISPLACED, f"its header puts it at {paths.folder_for(found.cwd, found.id)}")


def is_placed(sessions: Path, folder: str, found: Header) -> bool:
    expected = paths.folder_for(found.cwd, found.id)
    try:  # on a file system that ignores case, two spellings name one folder
        return expected == folder or os.path.samefile(sessions / expected, sessions / folder)
    except OSError:
        return False


def _describe(session: Session, detail: Detail) -> None:
    if found := detail.header:
        summary = detail.summary
        session.id, session.created_at = found.id, found.created_at
        session.cwd = found.cwd and paths.project_path(found.cwd)
        session.last_active = max(found.created_at, summary.last_prompt_at or 0)
        session.title, session.messages = summary.title, summary.messages
        if found.origin == "subagent":
            session.kind, session.parent = "subagent", found.parent_session
        else:
            session.forked_from = found.parent_session
            session.kind = "blank" if summary.blank and not session.fault else "conversation"
