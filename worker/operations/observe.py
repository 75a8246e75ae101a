"""Notices what dsh or the user changed outside this tool, and audits it."""

from collections.abc import Collection, Iterable

from dsh_steward.worker.audit.record import Event
from dsh_steward.worker.dsh.damage import STORE_FAULTS
from dsh_steward.worker.dsh.paths import unescape
from dsh_steward.worker.dsh.registry import Registry, UnknownVersion
from dsh_steward.worker.dsh.storage import UnreadableStorage
from dsh_steward.worker.queries import store
from dsh_steward.worker.state import last_seen, meta
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.transaction import journal, unfinished

CAUSE = "outside"


def observe(steward: Steward) -> None:
    sessions(steward, None)
    archive_marks(steward, None)


def sessions(steward: Steward, folders: Collection[str] | None) -> None:
    """Look at these session folders, or with None at all of them."""
    if not store.is_in_sight(steward.home):
        return  # they have not all been removed
    if folders is None or meta.get(steward.state, "observed") is None:
        folders = None
        steward.catalog.refresh()
    elif not folders:
        return
    else:
        steward.catalog.reread(folders)
    with steward.registry_lock():
        is_first = meta.get(steward.state, "observed") is None
        if folders is None:
            for after, last, ids in steward.catalog.id_pages():
                differing = last_seen.ids_between(steward.state, after, last).symmetric_difference(ids)
                _note_arrivals(steward, differing, is_first)
        else:
            _note_arrivals(steward, {unescape(each.partition("/")[2]) for each in folders}, is_first)
        _note_use_of_blanks(steward)
        if is_first:
            _note_marks(steward, None, is_news=False)
            meta.put(steward.state, "observed", 1)


def archive_marks(steward: Steward, earlier: frozenset[str] | None) -> frozenset[str] | None:
    """Returns what is archived. Given an `earlier` answer, it looks only at the difference."""
    with steward.registry_lock():
        return _note_marks(steward, earlier, is_news=meta.get(steward.state, "observed") is not None)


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


def _note_arrivals(steward: Steward, ids: set[str], is_first: bool) -> None:
    state, catalog = steward.state, steward.catalog
    present, seen = catalog.ids_among(ids), last_seen.ids(state, ids)
    if present == seen:
        return
    # Asked after the catalog, so that a change of ours that it shows is sure to be journaled.
    created = present - seen - _journaled(steward)
    removed = set() if is_first or unfinished.ids(steward) else seen - present
    with state.transaction(durable=False):
        if is_first:  # what was there before we started is not news
            times = catalog.creation_times(created)
            old = {each for each in created if times.get(each, 0) < steward.started_at}
            last_seen.add(state, old, is_new=False)
            created -= old
        # A subagent child takes no place in the sidebar.
        children = [key for key, copies in catalog.with_ids(created).items() if copies[0].kind == "subagent"]
        last_seen.add(state, children, is_new=False)
        last_seen.add(state, created, is_new=True)
        last_seen.forget(state, removed)
        steward.audit.add(_observed("session.created", created, None, "visible"))
        steward.audit.add(_observed("session.removed", removed, "stored", None))


def _note_use_of_blanks(steward: Steward) -> None:
    """dsh's New Session button reuses a blank session, so the first use of one is as good as a creation."""
    state = steward.state
    now, before = steward.catalog.blank_sizes(), last_seen.blank_sizes(state)
    if changed := {each: now.get(each) for each in {*now, *before} if now.get(each) != before.get(each)}:
        with state.transaction(durable=False):
            last_seen.set_new(state, changed.keys() & before.keys(), True)
            last_seen.note_blank(state, changed)


def _note_marks(steward: Steward, earlier: frozenset[str] | None, *, is_news: bool) -> frozenset[str] | None:
    try:
        archived = Registry.read_sound(steward.home.storages).archived
    except UnknownVersion:
        return None
    except UnreadableStorage as error:
        steward.audit.add_while_new("registry", {error.cause: _alarm(None, f"the registry {error.cause}")})
        return None
    steward.audit.add_while_new("registry", {})
    state = steward.state
    if earlier is None:
        differing = archived.symmetric_difference(last_seen.archive_times(state))
    else:
        differing = archived ^ earlier
    if differing := differing - _journaled(steward):
        noted = last_seen.archived_among(state, differing)
        hidden, restored = last_seen.ids(state, (differing & archived) - noted), noted - archived
        with state.transaction(durable=False):
            last_seen.note_archived(state, hidden)
            last_seen.note_restored(state, restored)
            steward.audit.add(_observed("session.archived", hidden if is_news else (), "visible", "archived"))
            steward.audit.add(_observed("session.restored", restored, "archived", "visible"))
    return archived


def _journaled(steward: Steward) -> set[str]:
    return {session_id for entry in journal.entries(steward.state).values() for session_id in entry.sessions}


def _observed(event: str, ids: Iterable[str], before: str | None, after: str | None) -> list[Event]:
    return [
        Event(event, session_id, None, CAUSE, "observed", None, before, after) for session_id in sorted(ids)
    ]


def _alarm(session_id: str | None, problem: str) -> Event:
    return Event("store.broken", session_id, None, CAUSE, "observed", f"{problem}; run `dsh-steward doctor`")
