"""Archives what is over each group's limit. Gathers the facts for `sweep_plan` and applies its answer."""

import os
import time
from collections.abc import Callable, Collection, Mapping
from functools import cache

import msgspec

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core.clock import SECOND_MS, now_ms
from dsh_steward.worker.core.errors import Contended, Refusal
from dsh_steward.worker.core.settings import WorkspaceLimits
from dsh_steward.worker.dsh import lease, schedule
from dsh_steward.worker.dsh.registry import Registry
from dsh_steward.worker.host.link import Bridge
from dsh_steward.worker.operations import archive, observe, sweep_plan
from dsh_steward.worker.operations.dispatch import operation
from dsh_steward.worker.operations.sweep_plan import Limits, Seat
from dsh_steward.worker.queries import naming
from dsh_steward.worker.requests.archiving import Sweep
from dsh_steward.worker.state import last_seen
from dsh_steward.worker.transaction.attempt import Attempt

JUST_CREATED_MS = 2 * SECOND_MS
# For the sessions whose creation caused this sweep, which may have waited in the queue.
TRIGGER_GRACE_MS = 60 * SECOND_MS
ATTACH_POLL_SECONDS = 0.005
AUTOMATIC_CAUSE = "session-created"


@operation
def sweep(attempt: Attempt, request: Sweep) -> None:
    with attempt.alone("sweep"):
        if attempt.dry_run:
            attempt.catalog.refresh()
        else:
            observe.observe(attempt.steward)
        sessions = [session for session in attempt.catalog.sessions() if _may_count(session)]
        registry = _after_attaching(attempt, sessions)
        reasons = _plan(attempt, request, sessions, registry)
        if not reasons:
            return
        with attempt.locked(reasons):
            _require_unchanged(attempt, [session for session in sessions if session.id in reasons])
            stayed = archive.hide(attempt, registry, reasons, only_if_closed=True)
        if stayed:  # opened or pinned in the last instant, so others must go in their place
            attempt.follow_with(msgspec.structs.replace(request, keep=[*request.keep, *stayed]))


def _plan(attempt: Attempt, request: Sweep, sessions: list[Session], registry: Registry) -> Mapping[str, str]:
    now = now_ms()
    state = attempt.steward.state
    triggers = last_seen.recent_creations(state) if attempt.cause == AUTOMATIC_CAUSE else set()
    stays = {
        *_open_sessions(attempt),
        *registry.pinned,
        *schedule.scheduled_sessions(attempt.home.storages),
        *request.keep,
    }
    touched = last_seen.touch_times(state)
    if attempt.dry_run:  # what `observe` would have noted
        touched |= dict.fromkeys(last_seen.archive_times(state).keys() - registry.archived, now)
    group_of = _grouping(registry)
    seats, folders = [], {}
    for session in sessions:
        if session.id in registry.archived:
            continue
        age = now - (session.created_at or 0)
        if -SECOND_MS < age < (TRIGGER_GRACE_MS if session.id in triggers else JUST_CREATED_MS):
            if _awaits_workspace(session, registry, now):
                continue  # its own sweep follows, once dsh has attached it
            stays.add(session.id)
        if session.kind != "blank" or session.id in stays:
            active_at = max(session.last_active or 0, touched.get(session.id, 0))
            seats.append(Seat(active_at, session.id, group_of(session)))
            folders[session.id] = session.folder

    def must_stay(session_id: str) -> bool:
        return session_id in stays or (
            not attempt.dry_run and lease.is_held(attempt.home.sessions, folders[session_id])
        )

    return sweep_plan.plan(seats, _limits(attempt, request, registry), must_stay, now)


def _may_count(session: Session) -> bool:
    return session.kind != "subagent" and session.fault is None


def _open_sessions(attempt: Attempt) -> Collection[str]:
    if attempt.dry_run:
        return attempt.steward.host.presence().open
    route = attempt.steward.host.route()
    return route.greeting.open if isinstance(route, Bridge) else ()


def _awaits_workspace(session: Session, registry: Registry, now: int) -> bool:
    """dsh writes a new log first and attaches the session a moment later."""
    is_new = abs(now - (session.created_at or 0)) < JUST_CREATED_MS
    return is_new and session.cwd in registry.workspace_at and session.id not in registry.workspace_of


def _after_attaching(attempt: Attempt, sessions: list[Session]) -> Registry:
    """Counted too early, a new session would take a seat in the wrong group."""
    while True:
        registry, now = attempt.registry(), now_ms()
        sessions = [session for session in sessions if _awaits_workspace(session, registry, now)]
        if not sessions:
            return registry
        time.sleep(ATTACH_POLL_SECONDS)


def _grouping(registry: Registry) -> Callable[[Session], str | None]:
    """A group is named by its workspace's path."""
    if registry.initialized:
        return lambda session: registry.path_of(session.id)

    @cache
    def future_workspace(cwd: str | None) -> str | None:
        """dsh will group by `cwd` at its next start."""
        return os.path.realpath(cwd) if cwd and os.path.isdir(cwd) else None

    return lambda session: registry.path_of(session.id) or future_workspace(session.cwd)


def _limits(attempt: Attempt, request: Sweep, registry: Registry) -> Callable[[str | None], Limits | None]:
    settings = attempt.steward.settings
    named = settings.workspaces if request.workspaces is None else request.workspaces
    by_path = {_workspace_path(registry, name): limits for name, limits in named.items()}

    def limits_for(group: str | None) -> Limits | None:
        own = by_path.get(group or "", WorkspaceLimits())
        if own.exclude:
            return None
        return Limits(
            None if request.idle_only else own.max_sessions or request.max_sessions or settings.max_sessions,
            own.max_age_days or request.max_age_days or settings.max_age_days,
            own.idle_days or request.idle_days or settings.idle_days,
        )

    return limits_for


def _workspace_path(registry: Registry, name: str) -> str:
    """A misspelt name stops the sweep, or it would hide what the user meant to leave out."""
    try:
        path = naming.place_named(registry, os.path.expanduser(name))
        if path not in registry.workspace_at and not os.path.isdir(path):
            raise Refusal(f"there is no workspace at {path}")
    except Refusal as refusal:
        raise Refusal(f"nothing was swept, because of the settings under [workspaces]: {refusal}") from None
    return path


def _require_unchanged(attempt: Attempt, sessions: list[Session]) -> None:
    """Another job may have moved one between the plan and the lock."""
    folders = {session.folder for session in sessions}
    if len(attempt.catalog.at(folders)) != len(folders):
        raise Contended("a session moved during the sweep")
