"""Adds events to an existing session: through dsh if it is open, under its lease if it is not."""

from collections.abc import Callable
from functools import partial

from worker.catalog.session import Session
from worker.core.errors import MustWait, Refusal
from worker.dsh import compose, writing
from worker.dsh.compose import Draft
from worker.dsh.summary import Summary
from worker.host.link import Bridge
from worker.operations import naming, recovery
from worker.operations.completion import occupation
from worker.operations.journal import Proof, Unit
from worker.operations.results import Result
from worker.operations.transaction import transaction
from worker.operations.work import Work

# Given the session as it is under the lock: the event that matters, and all that must be written for it.
Composer = Callable[[Session, Summary], tuple[Draft, list[Draft]]]


def append(work: Work, result: Result, composer: Composer) -> None:
    with work.locked([result.id]), transaction(work) as current:
        if not work.without_result([result.id]):
            return
        session, summary = _read(work, result.id)
        composer(session, summary)  # a refusal comes before any wait
        if work.dry_run:
            work.record([result])
            return
        route = work.steward.door.route_for_rehoming()
        bridge = route if isinstance(route, Bridge) and route.flush(session.id) else None
        if bridge is None:
            current.lease([work.home.sessions / session.folder])
        session, summary = _read(work, session.id)
        subject, drafts = composer(session, summary)
        if bridge:
            write = partial(_through_dsh, bridge, session, summary, drafts)
        else:
            compose.require_writable(session.log_name.version)
            write = partial(_to_file, work, session, summary, drafts)
        proof = Proof(session.id, summary.next_seq, recovery.digest(subject.data))
        current.commit_append(Unit([result], relabel=[session.id]), proof, write)


def _read(work: Work, session_id: str) -> tuple[Session, Summary]:
    """The catalog's summary makes this cost only the bytes added since it last looked."""
    session = naming.session_named(work.catalog, session_id)
    if session.id != session_id:
        raise Refusal("it has been deleted")
    return session, work.catalog.details([session.folder])[session.folder].summary


def _through_dsh(bridge: Bridge, session: Session, summary: Summary, drafts: list[Draft]) -> None:
    obstacle = bridge.append(session.id, summary.next_seq, drafts)
    if obstacle == "unsupported":  # closed, it can be written as a file
        obstacle = bridge.close([session.id]).get(session.id, "changed")
    if obstacle == "changed":
        raise MustWait("dsh is writing to the session")
    if obstacle:
        raise MustWait(f"the session is busy: {occupation(obstacle)}")


def _to_file(work: Work, session: Session, summary: Summary, drafts: list[Draft]) -> None:
    path = work.home.sessions / session.folder / session.log
    if session.torn:
        writing.mend_tail(path)
    writing.append(path, writing.event_bytes(drafts, summary.next_seq, session.log_name.compressed))
