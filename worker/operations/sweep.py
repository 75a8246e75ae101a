"""Archives what is over each group's limit. Gathers the facts for `sweep_plan` and applies its answer."""

import os
import time
from collections.abc import Callable, Collection, Mapping
from functools import cache

import msgspec

from worker.catalog.session import Session
from worker.core.clock import SECOND_MS, now_ms
from worker.core.errors import Contended, Refusal
from worker.core.settings import WorkspaceLimits
from worker.dsh import lease, schedule
from worker.dsh.registry import Registry
from worker.host.link import Bridge
from worker.operations import archive, known, naming, observe, sweep_plan
from worker.operations.requests import Sweep
from worker.operations.sweep_plan import Limits, Seat
from worker.operations.work import Work

JUST_CREATED_MS = 2 * SECOND_MS
# For the sessions whose creation caused this sweep, which may have waited in the queue.
TRIGGER_GRACE_MS = 60 * SECOND_MS
ATTACH_POLL_SECONDS = 0.005
AUTOMATIC_CAUSE = "session-created"


def sweep(work: Work, request: Sweep) -> None:
    with work.alone("sweep"):
        if work.dry_run:
            work.catalog.refresh()
        else:
            observe.observe(work.steward)
        sessions = [session for session in work.catalog.sessions() if _may_count(session)]
        registry = _after_attaching(work, sessions)
        reasons = _plan(work, request, sessions, registry)
        if not reasons:
            return
        with work.locked(reasons):
            _require_unchanged(work, [session for session in sessions if session.id in reasons])
            stayed = archive.hide(work, registry, reasons, only_if_closed=True)
        if stayed:  # opened or pinned in the last instant, so others must go in their place
            work.follow_with(msgspec.structs.replace(request, keep=[*request.keep, *stayed]))


def _plan(work: Work, request: Sweep, sessions: list[Session], registry: Registry) -> Mapping[str, str]:
    now = now_ms()
    state = work.steward.state
    triggers = known.recent_creations(state) if work.cause == AUTOMATIC_CAUSE else set()
    stays = {
        *_open_sessions(work),
        *registry.pinned,
        *schedule.scheduled_sessions(work.home.storages),
        *request.keep,
    }
    touched = known.touch_times(state)
    if work.dry_run:  # what `observe` would have noted
        touched |= dict.fromkeys(known.archive_times(state).keys() - registry.archived, now)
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
            not work.dry_run and lease.is_held(work.home.sessions, folders[session_id])
        )

    return sweep_plan.plan(seats, _limits(work, request, registry), must_stay, now)


def _may_count(session: Session) -> bool:
    return session.kind != "subagent" and session.fault is None


def _open_sessions(work: Work) -> Collection[str]:
    if work.dry_run:
        return work.steward.door.presence().open
    route = work.steward.door.route()
    return route.greeting.open if isinstance(route, Bridge) else ()


def _awaits_workspace(session: Session, registry: Registry, now: int) -> bool:
    """dsh writes a new log first and attaches the session a moment later."""
    is_new = abs(now - (session.created_at or 0)) < JUST_CREATED_MS
    return is_new and session.cwd in registry.workspace_at and session.id not in registry.workspace_of


def _after_attaching(work: Work, sessions: list[Session]) -> Registry:
    """Counted too early, a new session would take a seat in the wrong group."""
    while True:
        registry, now = work.registry(), now_ms()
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


def _limits(work: Work, request: Sweep, registry: Registry) -> Callable[[str | None], Limits | None]:
    settings = work.steward.settings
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


def _require_unchanged(work: Work, sessions: list[Session]) -> None:
    """Another job may have moved one between the plan and the lock."""
    folders = {session.folder for session in sessions}
    if len(work.catalog.at(folders)) != len(folders):
        raise Contended("a session moved during the sweep")
