"""What the timed rules, all off by default, have made due."""

from dsh_steward.worker.core.clock import DAY_MS, now_ms
from dsh_steward.worker.core.settings import Settings
from dsh_steward.worker.queries import rules, trash
from dsh_steward.worker.requests.archiving import Sweep
from dsh_steward.worker.requests.codec import Request
from dsh_steward.worker.requests.deleting import Delete, EmptyTrash
from dsh_steward.worker.state import last_seen
from dsh_steward.worker.steward import Steward


def is_on(settings: Settings) -> bool:
    return _has_idle_rule(settings) or bool(
        settings.delete_archived_after_days or settings.empty_trash_after_days
    )


def due(steward: Steward) -> list[Request]:
    settings = steward.settings
    requests: list[Request] = []
    if _has_idle_rule(settings):
        requests.append(Sweep(idle_only=True))
    if settings.delete_archived_after_days and (
        ids := _long_archived(steward, settings.delete_archived_after_days)
    ):
        requests.append(Delete(ids[: settings.max_removals_per_run], confirm=True))
    if settings.empty_trash_after_days and (ids := _long_deleted(steward, settings.empty_trash_after_days)):
        requests.append(EmptyTrash(ids[: settings.max_removals_per_run], confirm=True))
    return requests


def _has_idle_rule(settings: Settings) -> bool:
    return bool(settings.idle_days or any(limits.idle_days for limits in settings.workspaces.values()))


def _long_archived(steward: Steward, days: float) -> list[str]:
    """Oldest first. A later prompt shows that it was restored for a time while nobody watched."""
    cutoff = now_ms() - days * DAY_MS
    times = {each: at for each, at in last_seen.archive_times(steward.state).items() if at <= cutoff}
    sessions = [copies[0] for copies in steward.catalog.with_ids(times).values()]
    parents = steward.catalog.with_ids(session.parent for session in sessions if session.parent)
    ids = [
        session.id
        for session in sessions
        if (session.last_active or 0) <= cutoff
        and not rules.why_not_delete(session, archived=True, has_parent=session.parent in parents)
    ]
    return sorted(ids, key=times.__getitem__)


def _long_deleted(steward: Steward, days: float) -> list[str]:
    last_deleted = {entry.id: entry.deleted_at for entry in reversed(trash.entries(steward.home))}
    return [session_id for session_id, at in last_deleted.items() if at <= now_ms() - days * DAY_MS]
