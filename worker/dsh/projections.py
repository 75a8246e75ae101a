"""The projection cache, from which alone the sidebar takes a closed session's title and time."""

import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from dsh_steward.worker.core import durable
from dsh_steward.worker.dsh import storage
from dsh_steward.worker.dsh.header import Header
from dsh_steward.worker.dsh.storage import Document, UnreadableStorage
from dsh_steward.worker.dsh.summary import Summary

RECORD_VERSION = 7
_STORABLE_ID = re.compile(r"[A-Za-z0-9_-]+")  # dsh keeps no record for any other


class Label(Struct, frozen=True):
    """What the cache must say of a session. Its other rows stay, unless the log was `replaced`."""

    header: Header
    identity: Document
    rows: Document
    replaced: bool


class _Record(Struct):
    identity: Document
    rows: dict[str, msgspec.Raw]


class _Stored(Struct):
    version: int
    record: _Record


_read_stored = msgspec.json.Decoder(_Stored).decode


def label(header: Header, summary: Summary, *, replaced: bool) -> Label:
    identity: Document = {"formatVersion": header.version, "createdAt": header.created_at}
    identity |= {"isSeeded": header.is_seeded} | ({"cwd": header.cwd} if header.cwd else {})
    values: Document = {
        "title": summary.title,
        "sessionListMetadata": {"blank": summary.blank, "lastPromptAt": summary.last_prompt_at},
        "workingDirectory": summary.working_directory or header.cwd,
    }
    rows = {key: {"ver": 1, "seq": summary.next_seq - 1, "val": value} for key, value in values.items()}
    return Label(header, identity, rows, replaced)


def records_folder(storages: Path) -> Path:
    return storages / "session_projcache" / "sessions"


def edit(storages: Path, forget: Collection[str], labels: Iterable[Label]) -> None:
    """Not synced: dsh rebuilds a lost record when it opens the session."""
    folder = records_folder(storages)
    single_file = storages / "session_projcache.json"
    if single_file.exists():
        _edit_single_file(single_file, forget, labels)
        if not any(folder.glob("*.json")):
            return  # a newer dsh imports the single file only while there is no other record
    for session_id in filter(_STORABLE_ID.fullmatch, forget):
        (folder / f"{session_id}.json").unlink(missing_ok=True)
    storable = [wanted for wanted in labels if _STORABLE_ID.fullmatch(wanted.header.id)]
    if storable:
        durable.make_directory(folder)
    for wanted in storable:
        _edit_record(f"{folder}/{wanted.header.id}.json", wanted)


def _edit_record(path: str, wanted: Label) -> None:
    """In place, which is far cheaper: dsh skips a spoilt record, and recovery writes it again."""
    with open(durable.private(path, os.O_RDWR | os.O_CREAT), "r+b", buffering=0) as file:
        old = file.readall()
        try:
            stored = _read_stored(old)
        except (ValueError, RecursionError):
            stored = _Stored(RECORD_VERSION, _Record({}, {}))
        record = _merged({"identity": stored.record.identity, "rows": stored.record.rows}, wanted)
        # Padded, since cutting a file short costs more than writing it.
        os.pwrite(
            file.fileno(),
            msgspec.json.encode({"version": stored.version, "record": record}).ljust(len(old)),
            0,
        )


def _edit_single_file(path: Path, forget: Collection[str], labels: Iterable[Label]) -> None:
    """dsh 0.1.1 keeps every record in one file."""
    with suppress(UnreadableStorage):
        document = storage.read(path) or {}
        records = storage.table(document, "sessions", path)
        for session_id in forget:
            records.pop(session_id, None)
        for wanted in labels:
            records[wanted.header.id] = _merged(records.get(wanted.header.id), wanted)
        storage.write(path, document)


def _merged(record: object, wanted: Label) -> Document:
    match record:
        case {"identity": {**identity}, "rows": {**rows}} if (
            not wanted.replaced
            and identity.get("createdAt") == wanted.header.created_at
            and identity.get("formatVersion", wanted.header.version) == wanted.header.version
        ):
            identity.pop("cwd", None)
            return {"identity": identity | wanted.identity, "rows": rows | wanted.rows}
    return {"identity": wanted.identity | {"inheritedEventCount": 0}, "rows": wanted.rows}
