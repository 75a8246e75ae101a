"""Hides sessions from the sidebar and brings them back. No session's files change."""

from collections.abc import Mapping

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.dsh import schedule
from dsh_steward.worker.dsh.registry import Registry
from dsh_steward.worker.host.change import Change
from dsh_steward.worker.queries import rules
from dsh_steward.worker.requests.archiving import Archive, Restore
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.transaction.attempt import Attempt
from dsh_steward.worker.transaction.commit import commit_now
from dsh_steward.worker.transaction.completion import occupation
from dsh_steward.worker.transaction.journal import Unit


def archive(attempt: Attempt, request: Archive) -> None:
    sessions = attempt.permitted(attempt.resolve(request.ids), rules.why_not_archive)
    if attempt.dry_run:
        sessions = _not_busy(attempt, sessions)
    with attempt.locked([session.id for session in sessions]):
        registry = attempt.registry()
        ids = _still_stored(attempt, sessions)
        attempt.record(Result(each, reason="already archived") for each in ids if each in registry.archived)
        if reasons := {each: None for each in ids if each not in registry.archived}:
            _require_route(attempt)
            hide(attempt, registry, reasons)


def hide(
    attempt: Attempt, registry: Registry, reasons: Mapping[str, str | None], *, only_if_unused: bool = False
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
        attempt, [Unit(results, change=Change(archive=list(reasons), only_if_unused=only_if_unused))]
    )


def restore(attempt: Attempt, request: Restore) -> None:
    sessions = attempt.resolve(request.ids)
    with attempt.locked([session.id for session in sessions]):
        archived = attempt.registry().archived
        stored = set(_still_stored(attempt, sessions))
        sessions = attempt.permitted(
            (session for session in sessions if session.id in stored),
            lambda session: rules.why_not_restore(session, archived=session.id in archived),
        )
        if ids := [session.id for session in sessions]:
            _require_route(attempt)
            results = [Result(each, "session.restored", before="archived", after="visible") for each in ids]
            commit_now(
                attempt, [Unit(results, change=Change(restore=ids, pin=sorted(set(request.pin) & set(ids))))]
            )


def _require_route(attempt: Attempt) -> None:
    """A job that waits before its commit can still be cancelled."""
    if not attempt.dry_run:
        attempt.steward.host.route()


def _still_stored(attempt: Attempt, sessions: list[Session]) -> list[str]:
    """A delete may have held the lock first."""
    stored = attempt.catalog.with_ids(session.id for session in sessions)
    kept = attempt.permitted(
        sessions, lambda session: None if session.id in stored else "it has been deleted"
    )
    return attempt.without_result(session.id for session in kept)


def _not_busy(attempt: Attempt, sessions: list[Session]) -> list[Session]:
    """Foresees what dsh will refuse."""
    busy = dict.fromkeys(schedule.scheduled_sessions(attempt.home.storages), occupation("schedule"))
    busy |= dict.fromkeys(attempt.steward.host.presence().running, occupation("turn"))
    return attempt.permitted(sessions, lambda session: busy.get(session.id))
