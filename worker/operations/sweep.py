"""Archives what is over each group's limit. Gathers the facts for `sweep_plan` and applies its answer."""

import time
from collections.abc import Collection
from typing import Literal

import msgspec
from msgspec import Struct

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core.clock import DAY_MS, SECOND_MS, now_ms
from dsh_steward.worker.core.errors import Contended, Refusal
from dsh_steward.worker.core.settings import WorkspaceLimits
from dsh_steward.worker.dsh import lease, schedule
from dsh_steward.worker.dsh.registry import Registry
from dsh_steward.worker.host.link import Bridge
from dsh_steward.worker.operations import archive, observe, sweep_plan
from dsh_steward.worker.operations.sweep_plan import Limits, Member
from dsh_steward.worker.queries import groups
from dsh_steward.worker.queries.filters import UNGROUPED
from dsh_steward.worker.queries.groups import Group
from dsh_steward.worker.requests.archiving import Sweep
from dsh_steward.worker.state import last_seen, sweeps
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.transaction.attempt import Attempt

JUST_CREATED_MS = 2 * SECOND_MS
# For the sessions whose creation caused this sweep, which may have waited in the queue.
TRIGGER_GRACE_MS = 60 * SECOND_MS
ATTACH_POLL_SECONDS = 0.005
AUTOMATIC_CAUSE = "session-created"


class Foreseen(Struct):
    id: str
    title: str | None
    reason: str
    when: Literal["now", "next"]  # "next": when a session is created in its workspace


def sweep(attempt: Attempt, request: Sweep) -> None:
    with attempt.alone("sweep"):
        try:
            _sweep(attempt, request)
        except Refusal as refusal:
            if not attempt.dry_run:
                sweeps.note(attempt.steward.state, attempt.job, str(refusal))
            raise
        if not attempt.dry_run:
            sweeps.note(attempt.steward.state, attempt.job, None)


def preview(steward: Steward, request: Sweep, automatic: Sweep | None = None) -> list[Foreseen]:
    """What a sweep would archive, and what an `automatic` one would for one more session in each group."""
    facts = _Facts(steward, request, is_preview=True)
    later = _Facts(steward, automatic, is_preview=True) if automatic else facts
    now, then = facts.plan(), later.plan(for_new_session=True)
    sessions = facts.sessions | later.sessions
    return [
        Foreseen(key, sessions[key].title, reason, "now" if key in now else "next")
        for key, reason in (then | now).items()
    ]


def _sweep(attempt: Attempt, request: Sweep) -> None:
    facts = _Facts(attempt.steward, request, is_preview=attempt.dry_run)
    if not (reasons := facts.plan()):
        return
    with attempt.locked(reasons):
        # Another job may have moved one between the plan and the lock.
        if len(attempt.catalog.at(facts.sessions[key].folder for key in reasons)) != len(reasons):
            raise Contended("a session moved during the sweep")
        registry = attempt.registry()
        reasons = {key: reason for key, reason in reasons.items() if key not in registry.archived}
        stayed = archive.hide(attempt, registry, reasons, only_if_unused=True)
    if stayed:  # taken into use in the last instant, so others must go in their place
        attempt.follow_with(msgspec.structs.replace(request, keep=[*request.keep, *stayed]))


class _Facts:
    """One look at the groups that a sweep covers. A preview changes nothing, and never waits."""

    def __init__(self, steward: Steward, request: Sweep, *, is_preview: bool) -> None:
        self._steward, self._request, self._is_preview = steward, request, is_preview
        if problem := steward.settings_problem:
            raise Refusal(f"nothing is swept, because the settings cannot be read: {problem}")
        if is_preview:
            steward.catalog.refresh()
        elif not request.created:
            observe.observe(steward)
        self._registry = self._after_attaching()
        named = steward.settings.workspaces if request.workspaces is None else request.workspaces
        self._own_limits = groups.own_limits(self._registry, named)
        self._groups = groups.visible(steward.catalog, self._registry, self._scope())
        self.sessions = {session.id: session for members in self._groups.values() for session in members}
        self._now = now_ms()
        self._spared = self._spared_ids()
        self._loaded, in_use = self._in_dsh()
        self._staying = {
            *in_use,
            *self._registry.pinned,
            *schedule.scheduled_sessions(steward.home.storages),
            *request.keep,
            *(key for key, session in self.sessions.items() if self._is_just_created(session)),
        }

    def plan(self, *, for_new_session: bool = False) -> dict[str, str]:
        reasons: dict[str, str] = {}
        for group, sessions in self._groups.items():
            if limits := self._limits(group):
                counted = list(filter(self._counts, sessions))
                # dsh's New Session button takes a blank session if it has one.
                is_reused = any(session.kind == "blank" for session in counted)
                members = [Member(session.last_active or 0, session.id) for session in counted]
                free_places = int(for_new_session and not is_reused)
                reasons |= sweep_plan.plan(members, limits, self._must_stay, self._now, free_places)
        return reasons

    def _counts(self, session: Session) -> bool:
        """The sidebar hides a blank session unless it is on screen."""
        if session.id in self._spared or _awaits_workspace(session, self._registry):
            return False
        return session.kind != "blank" or session.id in self._staying

    def _must_stay(self, session_id: str) -> bool:
        """A lease that no bridge accounts for is held by a dsh that cannot be asked what it shows."""
        if session_id in self._staying:
            return True
        if self._is_preview or session_id in self._loaded:  # a probe can fail a user's prompt
            return False
        return lease.is_held(self._steward.home.sessions, self.sessions[session_id].folder)

    def _is_just_created(self, session: Session) -> bool:
        span = TRIGGER_GRACE_MS if session.id in self._request.created else JUST_CREATED_MS
        return -SECOND_MS < self._now - (session.created_at or 0) < span

    def _in_dsh(self) -> tuple[Collection[str], Collection[str]]:
        """The sessions that a bridged dsh has loaded, and those that are in use."""
        host = self._steward.host
        if not self._is_preview and not isinstance(host.route(), Bridge) and not host.bridges():
            return (), ()
        return {each for bridge in host.bridges() for each in bridge.greeting.open}, host.in_use()

    def _spared_ids(self) -> set[str]:
        days = self._steward.settings.spare_days
        if not days:
            return set()
        # One that is visible, and was archived when last seen, has been restored in dsh just now.
        restored = last_seen.archived_among(self._steward.state, self.sessions)
        return last_seen.spared_since(self._steward.state, self._now - days * DAY_MS) | restored

    def _scope(self) -> set[Group] | None:
        if name := self._request.workspace:
            return {None if name == UNGROUPED else groups.workspace_path(self._registry, name)}
        if self._request.created:
            return set(map(groups.grouping(self._registry), self._created()))
        return None

    def _created(self) -> list[Session]:
        return [copies[0] for copies in self._steward.catalog.with_ids(self._request.created).values()]

    def _after_attaching(self) -> Registry:
        """Counted too early, a new session would take a place in the wrong group."""
        created = self._created()
        while True:
            registry = Registry.read_sound(self._steward.home.storages)
            if not any(_awaits_workspace(session, registry) for session in created):
                return registry
            time.sleep(ATTACH_POLL_SECONDS)

    def _limits(self, group: Group) -> Limits | None:
        request, settings = self._request, self._steward.settings
        own = self._own_limits.get(group, WorkspaceLimits())
        if own.exclude:
            return None
        return Limits(
            None if request.idle_only else own.max_sessions or request.max_sessions or settings.max_sessions,
            own.max_age_days or request.max_age_days or settings.max_age_days,
            own.idle_days or request.idle_days or settings.idle_days,
        )


def _awaits_workspace(session: Session, registry: Registry) -> bool:
    """dsh writes a new log first and attaches the session a moment later."""
    is_new = abs(now_ms() - (session.created_at or 0)) < JUST_CREATED_MS
    return is_new and session.cwd in registry.workspace_at and session.id not in registry.workspace_of
