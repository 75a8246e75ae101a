"""Hides sessions from the sidebar and brings them back. No session's files change."""

from collections.abc import Mapping

from worker.catalog.session import Session
from worker.dsh import schedule
from worker.dsh.registry import Registry
from worker.host.change import Change
from worker.operations import rules
from worker.operations.completion import occupation
from worker.operations.journal import Unit
from worker.operations.requests import Archive, Restore
from worker.operations.results import Result
from worker.operations.transaction import commit_now
from worker.operations.work import Work


def archive(work: Work, request: Archive) -> None:
    sessions = work.permitted(work.resolve(request.ids), rules.why_not_archive)
    if work.dry_run:
        sessions = _not_busy(work, sessions)
    with work.locked([session.id for session in sessions]):
        registry = work.registry()
        ids = _still_stored(work, sessions)
        work.record(Result(each, reason="already archived") for each in ids if each in registry.archived)
        if reasons := {each: None for each in ids if each not in registry.archived}:
            _require_route(work)
            hide(work, registry, reasons)


def hide(
    work: Work, registry: Registry, reasons: Mapping[str, str | None], *, only_if_closed: bool = False
) -> dict[str, str]:
    """Archive these ids, whose locks are held. Returns why each that stayed did."""
    results = [
        Result(
            each,
            "session.archived",
            "done",
            reason,
            "visible",
            "archived",
            was_pinned=each in registry.pinned,
        )
        for each, reason in reasons.items()
    ]
    return commit_now(
        work, [Unit(results, change=Change(archive=list(reasons), only_if_closed=only_if_closed))]
    )


def restore(work: Work, request: Restore) -> None:
    sessions = work.resolve(request.ids)
    with work.locked([session.id for session in sessions]):
        archived = work.registry().archived
        stored = set(_still_stored(work, sessions))
        sessions = work.permitted(
            (session for session in sessions if session.id in stored),
            lambda session: rules.why_not_restore(session, archived=session.id in archived),
        )
        if ids := [session.id for session in sessions]:
            _require_route(work)
            results = [Result(each, "session.restored", before="archived", after="visible") for each in ids]
            commit_now(
                work, [Unit(results, change=Change(restore=ids, pin=sorted(set(request.pin) & set(ids))))]
            )


def _require_route(work: Work) -> None:
    """A job that waits before its commit can still be cancelled."""
    if not work.dry_run:
        work.steward.door.route()


def _still_stored(work: Work, sessions: list[Session]) -> list[str]:
    """A delete may have held the lock first."""
    stored = work.catalog.with_ids(session.id for session in sessions)
    kept = work.permitted(sessions, lambda session: None if session.id in stored else "it has been deleted")
    return work.without_result(session.id for session in kept)


def _not_busy(work: Work, sessions: list[Session]) -> list[Session]:
    """Foresees what dsh will refuse."""
    busy = dict.fromkeys(schedule.scheduled_sessions(work.home.storages), occupation("schedule"))
    busy |= dict.fromkeys(work.steward.door.presence().running, occupation("turn"))
    return work.permitted(sessions, lambda session: busy.get(session.id))
