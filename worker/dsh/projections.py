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
from dsh_steward.worker.dsh.damage import Damage
from dsh_steward.worker.dsh.events import lenient, reader
from dsh_steward.worker.dsh.header import Header
from dsh_steward.worker.dsh.storage import Document, UnreadableStorage
from dsh_steward.worker.dsh.summary import Summary

RECORD_VERSION = 7
_RECORDS = "session_projcache/sessions"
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


class _Title(Struct):
    val: str | None


_read_stored = msgspec.json.Decoder(_Stored).decode
_read_leniently, _read_title = lenient(_read_stored), reader(_Title)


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
    return storages / _RECORDS


def single_file(storages: Path) -> Path:
    """dsh 0.1.1 keeps every record in one file."""
    return storages / "session_projcache.json"


def record_file(storages: Path, session_id: str) -> str | None:
    return f"{storages}/{_RECORDS}/{session_id}.json" if _STORABLE_ID.fullmatch(session_id) else None


def id_of(record: str) -> str:
    return os.path.basename(record).removesuffix(".json")


def stored_records(storages: Path) -> dict[str, os.stat_result]:
    folder, found = records_folder(storages), {}
    for file in (f"{folder}/{name}" for name in durable.listing(folder) if name.endswith(".json")):
        with suppress(FileNotFoundError):
            found[file] = os.stat(file)
    return found


def _has_records(storages: Path) -> bool:
    return any(name.endswith(".json") for name in durable.listing(records_folder(storages)))


def is_yet_to_be_imported(storages: Path) -> bool:
    """A newer dsh imports the single file, but only while there is no other record."""
    return durable.exists(single_file(storages)) and not _has_records(storages)


def was_imported(storages: Path) -> bool:
    return durable.exists(single_file(storages)) and _has_records(storages)


class Titled(Struct, frozen=True, array_like=True):
    """The session that a record gives a title to. Empty if it gives none."""

    created_at: int | None = None
    cwd: str | None = None
    is_unread: bool = False  # which proves nothing


def titled(record: str) -> Titled:
    try:
        content = Path(record).read_bytes()
    except OSError:
        return Titled(is_unread=True)
    with suppress(Damage, msgspec.ValidationError, UnicodeError):
        stored = _read_leniently(content).record
        if (title := stored.rows.get("title")) and _read_title(title).val:
            return msgspec.convert([stored.identity.get("createdAt"), stored.identity.get("cwd")], Titled)
    return Titled()


def discard(storages: Path, files: Iterable[str]) -> None:
    """Removes records. The single file is emptied instead, unless a newer dsh has taken over from it."""
    for file in map(Path, files):
        if file == single_file(storages) and is_yet_to_be_imported(storages):
            with suppress(UnreadableStorage):
                storage.write(file, (storage.read(file) or {}) | {"tables": {"sessions": {}}})
                continue
        file.unlink(missing_ok=True)


def edit(storages: Path, forget: Collection[str], labels: Iterable[Label]) -> None:
    """Not synced: dsh rebuilds a lost record when it opens the session."""
    folder = records_folder(storages)
    if durable.exists(single_file(storages)):
        _edit_single_file(single_file(storages), forget, labels)
        if is_yet_to_be_imported(storages):
            return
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
