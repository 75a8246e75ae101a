"""Adds events to an existing session: through dsh if it is open, under its lease if it is not."""

from collections.abc import Callable
from functools import partial

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.catalog.verdicts import Verdicts
from dsh_steward.worker.core.errors import MustWait, Refusal
from dsh_steward.worker.dsh import compose, writing
from dsh_steward.worker.dsh.compose import Draft
from dsh_steward.worker.dsh.summary import Summary
from dsh_steward.worker.dsh.validation.check import check_addition, check_log
from dsh_steward.worker.host.link import Bridge
from dsh_steward.worker.operations.doctor import logs
from dsh_steward.worker.queries import naming
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.transaction import recovery
from dsh_steward.worker.transaction.attempt import Attempt
from dsh_steward.worker.transaction.commit import transaction
from dsh_steward.worker.transaction.completion import occupation
from dsh_steward.worker.transaction.journal import Proof, Unit

# Given the session as it is under the lock: the event that matters, and all that must be written for it.
Composer = Callable[[Session, Summary], tuple[Draft, list[Draft]]]


def append(attempt: Attempt, result: Result, composer: Composer) -> None:
    with attempt.locked([result.id]), transaction(attempt) as current:
        if not attempt.without_result([result.id]):
            return
        session, summary = _read(attempt, result.id)
        _, drafts = composer(session, summary)  # a refusal comes before any wait
        if attempt.dry_run:
            _require_usable_with(attempt, session, summary, drafts)
            attempt.record([result])
            return
        route = attempt.steward.host.route_for_rehoming()
        bridge = route if isinstance(route, Bridge) and route.flush(session.id) else None
        if bridge is None:
            current.lease([attempt.home.sessions / session.folder])
        session, summary = _read(attempt, session.id)
        subject, drafts = composer(session, summary)
        _require_usable_with(attempt, session, summary, drafts)
        if bridge:
            write = partial(_through_dsh, bridge, session, summary, drafts)
        else:
            compose.require_writable(session.log_name.version)
            write = partial(_to_file, attempt, session, summary, drafts)
        proof = Proof(session.id, summary.next_seq, recovery.digest(subject.data))
        current.commit_append(Unit([result], relabel=[session.id]), proof, write)


def _read(attempt: Attempt, session_id: str) -> tuple[Session, Summary]:
    """The catalog's summary makes this cost only the bytes added since it last looked."""
    session = naming.session_named(attempt.catalog, session_id)
    if session.id != session_id:
        raise Refusal("it has been deleted")
    return session, attempt.catalog.details([session.folder])[session.folder].summary


def _require_usable_with(attempt: Attempt, session: Session, summary: Summary, drafts: list[Draft]) -> None:
    addition = writing.event_bytes(drafts, summary.next_seq, compressed=False)
    path = f"{attempt.home.sessions}/{session.folder}/{session.log}"
    known = logs.recalled(Verdicts(attempt.home), path, session.stamp)
    if known and known.header and known.verdict and known.verdict.is_at_rest and not known.verdict.problem:
        verdict = check_addition(known.header, summary, addition)
    else:
        verdict = check_log(path, addition=addition)
    if not verdict.problem:
        return
    if _read(attempt, session.id)[1].next_seq != summary.next_seq:
        raise MustWait("dsh is writing to the session")
    raise Refusal(f"dsh could not go on with it ({verdict.problem.cause}); see `dsh-steward doctor`")


def _through_dsh(bridge: Bridge, session: Session, summary: Summary, drafts: list[Draft]) -> None:
    obstacle = bridge.append(session.id, summary.next_seq, drafts)
    if obstacle == "unsupported":  # closed, it can be written as a file
        obstacle = bridge.close([session.id]).get(session.id, "changed")
    if obstacle == "changed":
        raise MustWait("dsh is writing to the session")
    if obstacle:
        raise MustWait(f"the session is busy: {occupation(obstacle)}")


def _to_file(attempt: Attempt, session: Session, summary: Summary, drafts: list[Draft]) -> None:
    path = attempt.home.sessions / session.folder / session.log
    if session.torn:
        writing.mend_tail(path)
    writing.append(path, writing.event_bytes(drafts, summary.next_seq, session.log_name.compressed))
