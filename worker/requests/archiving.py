"""Requests that hide sessions and bring them back."""

from collections.abc import Sequence

from dsh_steward.worker.core.settings import Count, Settings, Span, WorkspaceLimits
from dsh_steward.worker.requests.base import Base, ForIds, Name, Names


class Archive(ForIds, frozen=True, tag="archive"):
    pass


class Restore(ForIds, frozen=True, tag="restore"):
    pin: Names = []


class Sweep(Base, frozen=True, tag="sweep"):
    """A limit that is left out is the worker's own setting."""

    max_sessions: Count | None = None
    max_age_days: Span | None = None
    idle_days: Span | None = None
    workspaces: dict[str, WorkspaceLimits] | None = None
    idle_only: bool = False
    keep: Names = []
    workspace: Name | None = None  # only this group
    created: Names = []  # or only the groups of these new sessions

    @classmethod
    def under(cls, settings: Settings, workspace: str | None = None, created: Sequence[str] = ()) -> "Sweep":
        limits = settings.max_sessions, settings.max_age_days, settings.idle_days, settings.workspaces
        return cls(*limits, workspace=workspace, created=list(created))


Request = Archive | Restore | Sweep
Task = Request
