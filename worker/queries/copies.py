"""Where else a session's text is: in our quarantine, and in places that an erasure does not reach."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator

from dsh_steward.worker.audit import files as audit_files
from dsh_steward.worker.audit.record import Record
from dsh_steward.worker.core import durable
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.dsh import header, paths, walking
from dsh_steward.worker.dsh.damage import Damage
from dsh_steward.worker.dsh.log import Log
from dsh_steward.worker.queries import trash
from dsh_steward.worker.steward import Steward

ERASED = "session.erased"

_COPYING = ("session.exported", "session.diverged", "context.relocated")
_LEAVING_AN_ORIGINAL = (
    "session.repaired",
    "session.unrepaired",
    "session.quarantined",
    "session.imported",
    "session.diverged",
)


def quarantined(home: Home) -> dict[str, list[str]]:
    """The folders and files that each session has in the quarantine, by its id."""
    owners: defaultdict[str, dict[str, str]] = defaultdict(dict)  # of the logs in each folder
    for file in walking.files(home.quarantine):
        folder = os.path.dirname(file.path)
        if file.name.endswith(paths.LOG_SUFFIXES):
            # A log is often here because its place was wrong, so its header decides.
            owners[folder][file.path] = _header_text(file.path, "id") or paths.unescape(
                os.path.basename(folder)
            )
    found = defaultdict(list)
    for folder, logs in owners.items():
        name = paths.unescape(os.path.basename(folder))
        for path, session_id in ({folder: name} if set(logs.values()) == {name} else logs).items():
            found[session_id].append(path)
    return dict(found)


def _header_text(path: str, field: str) -> str | None:
    try:
        with Log(path) as log:
            found = header.read_fields(log).get(field)
    except (Damage, OSError):
        return None
    return found if isinstance(found, str) else None


def erased_earlier(steward: Steward) -> set[str]:
    """The sessions that the audit shows as erased, and that have not come back since."""
    last = {record.session_id: record.event for record in _audited(steward, ERASED, *_LEAVING_AN_ORIGINAL)}
    ids = {session_id for session_id, event in last.items() if session_id and event == ERASED}
    trashed = {member.id for entry in trash.entries(steward.home) for member in entry.members}
    return ids - trashed - steward.catalog.with_ids(ids).keys()


def forks(steward: Steward, ids: Collection[str]) -> dict[str, list[str]]:
    """The forks of each, and theirs, in the store or the trash. They repeat its events."""
    direct: defaultdict[str | None, list[str]] = defaultdict(list)
    for entry in trash.entries(steward.home):
        folder = trash.member_path(steward.home, entry.name, 0)
        if entry.id not in ids and (log := next(filter(paths.parse_log_name, durable.listing(folder)), None)):
            direct[_header_text(f"{folder}/{log}", "parentSession")].append(entry.id)
    asked: set[str] = set()
    sources = set(ids)
    while sources:
        asked |= sources
        for fork in steward.catalog.forks_of(sources):
            direct[fork.forked_from].append(fork.id)
        sources = {fork for source in sources for fork in direct[source]} - asked
    found = {source: list(direct[source]) for source in ids if direct[source]}
    for all_of_them in found.values():
        for nearer in all_of_them:
            all_of_them += [each for each in direct[nearer] if each not in all_of_them]
    return found


def audited(steward: Steward, ids: Collection[str]) -> dict[str, list[str]]:
    """In words, the copies of each that this tool has made and that are still there."""
    found: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for record in _audited(steward, *_COPYING):
        source = record.session_id if record.event == "session.exported" else record.before
        if source is None or source not in ids:
            continue
        if record.event == "session.exported":
            if record.after and _may_exist(record.after):
                found[source][stays_in(record.after)] = None
        elif (holder := record.after if record.event == "session.diverged" else record.session_id) and (
            steward.catalog.with_ids([holder])
        ):
            found[source][f"some of its messages stay in {holder}"] = None
    return {source: list(places) for source, places in found.items()}


def stays_in(path: str) -> str:
    return f"a copy stays in {path}"


def _may_exist(path: str) -> bool:
    try:
        return durable.exists(path)
    except OSError:
        return True


def _audited(steward: Steward, *events: str) -> Iterator[Record]:
    """Oldest first. Only the lines that name one of the events are decoded."""
    for segment in audit_files.segments(steward.home.audit):
        text, starts = segment.read_bytes(), set[int]()
        for event in events:
            at = 0
            while (at := text.find(f'"{event}"'.encode(), at + 1)) >= 0:
                starts.add(text.rfind(b"\n", 0, at) + 1)
        for start in sorted(starts):
            record = audit_files.parse(text[start : text.find(b"\n", start)])
            if record and record.event in events and record.outcome == "done":
                yield record
