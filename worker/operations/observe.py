"""Notices what dsh or the user changed outside this tool, and audits it."""

from collections.abc import Collection, Iterable

from dsh_steward.worker.audit.record import Event
from dsh_steward.worker.core.database import IN_LIST, each
from dsh_steward.worker.dsh.damage import STORE_FAULTS
from dsh_steward.worker.dsh.paths import unescape
from dsh_steward.worker.dsh.registry import Registry, UnknownVersion
from dsh_steward.worker.dsh.storage import UnreadableStorage
from dsh_steward.worker.state import last_seen
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.transaction import journal, unfinished

CAUSE = "outside"


def observe(steward: Steward, folders: Collection[str] | None = None, *, registry: bool = True) -> None:
    """Look at these session folders, or with None at all of them."""
    is_first = steward.state.value("SELECT 1 FROM meta WHERE key = 'observed'") is None
    if folders is None or is_first:
        folders, registry = None, True
        steward.catalog.refresh()
    else:
        _reread(steward, folders)
    with steward.registry_lock():
        is_first = steward.state.value("SELECT 1 FROM meta WHERE key = 'observed'") is None
        _observe_sessions(steward, folders, is_first)
        if registry:
            _observe_registry(steward, is_first)
        if is_first:
            steward.state.run("INSERT INTO meta VALUES ('observed', 1)")


def raise_alarms(steward: Steward) -> None:
    """Audit each condition that makes dsh list no session at all."""
    catalog = steward.catalog
    found = [
        (each.id, each.folder, each.problem) for each in catalog.with_faults() if each.fault in STORE_FAULTS
    ]
    found += [
        (session_id, session_id, "one id is stored in two folders") for session_id in catalog.doubled_ids()
    ]
    alarms = {key: _alarm(session_id, f"{problem} ({key})") for session_id, key, problem in found}
    if len(catalog.encodings()) > 1:
        alarms["encodings"] = _alarm(None, "plain and compressed logs are mixed")
    steward.audit.add_while_new("sessions", alarms)


def _reread(steward: Steward, folders: Collection[str]) -> None:
    """dsh's New Session button reuses a blank session, so the first use of one owes a sweep too."""
    blank = {
        session.folder: session.bytes for session in steward.catalog.at(folders) if session.kind == "blank"
    }
    steward.catalog.reread(folders)
    if used := [
        session.id for session in steward.catalog.at(blank) if session.bytes != blank[session.folder]
    ]:
        last_seen.note_first_use(steward.state, used)


def _observe_sessions(steward: Steward, folders: Collection[str] | None, is_first: bool) -> None:
    state, catalog = steward.state, steward.catalog
    if folders is None:
        present, seen = set(catalog.ids()), set(state.column("SELECT id FROM known"))
    else:
        ids = {unescape(folder.partition("/")[2]) for folder in folders}
        present = set(catalog.with_ids(ids))
        seen = set(state.column(f"SELECT id FROM known WHERE id {IN_LIST}", each(ids)))
    if present == seen:
        return
    # Asked after the catalog, so that a change of ours that it shows is sure to be journaled.
    ours = _journaled(steward)
    created = present - seen - ours
    removed = set() if is_first or unfinished.transaction_ids(steward.home) else seen - present
    with state.transaction():
        if is_first:  # what was there before we started is not news
            times = catalog.creation_times(created)
            old = {each for each in created if times.get(each, 0) < steward.started_at}
            last_seen.add(state, old, is_creation=False)
            created -= old
        last_seen.add(state, created, is_creation=True)
        last_seen.forget(state, removed)
        steward.audit.add(_observed("session.created", created, None, "visible"))
        steward.audit.add(_observed("session.removed", removed, "stored", None))


def _observe_registry(steward: Steward, is_first: bool) -> None:
    try:
        archived = Registry.read_sound(steward.home.storages).archived
    except UnknownVersion:
        return
    except UnreadableStorage as error:
        steward.audit.add_while_new("registry", {error.cause: _alarm(None, f"the registry {error.cause}")})
        return
    steward.audit.add_while_new("registry", {})
    state, noted = steward.state, last_seen.archive_times(steward.state).keys()
    if archived == noted:
        return
    ours = _journaled(steward)
    hidden = state.column(f"SELECT id FROM known WHERE id {IN_LIST}", each(archived - noted - ours))
    restored = noted - archived - ours
    with state.transaction():
        last_seen.note_archived(state, hidden)
        last_seen.note_restored(state, restored)
        steward.audit.add(_observed("session.archived", () if is_first else hidden, "visible", "archived"))
        steward.audit.add(_observed("session.restored", restored, "archived", "visible"))


def _journaled(steward: Steward) -> set[str]:
    return {session_id for entry in journal.entries(steward.home).values() for session_id in entry.sessions}


def _observed(event: str, ids: Iterable[str], before: str | None, after: str | None) -> list[Event]:
    return [
        Event(event, session_id, None, CAUSE, "observed", None, before, after) for session_id in sorted(ids)
    ]


def _alarm(session_id: str | None, problem: str) -> Event:
    return Event("store.broken", session_id, None, CAUSE, "observed", f"{problem}; run `dsh-steward doctor`")
