"""The rules that a worker last ran under, and how the last sweep went."""

import msgspec
from msgspec import Struct

from dsh_steward.worker.core.clock import now_ms
from dsh_steward.worker.core.database import Database
from dsh_steward.worker.core.settings import Settings, WorkspaceLimits
from dsh_steward.worker.state import meta


class Rules(Struct, frozen=True):
    """The settings that hide or remove sessions."""

    auto_archive: bool
    max_sessions: int
    max_age_days: float
    idle_days: float | None
    spare_days: float
    workspaces: dict[str, WorkspaceLimits]
    delete_archived_after_days: float | None
    empty_trash_after_days: float | None

    @classmethod
    def of(cls, settings: Settings) -> "Rules":
        return cls(*(getattr(settings, name) for name in cls.__struct_fields__))


class LastSweep(Struct, frozen=True):
    job: str
    time: int
    archived: int
    error: str | None
    earlier: "LastSweep | None" = None  # if this one archived nothing, the last that did


def rules(state: Database) -> Rules | None:
    text = meta.get(state, "rules")
    return msgspec.json.decode(text, type=Rules) if text else None


def set_rules(state: Database, in_force: Rules) -> None:
    meta.put(state, "rules", msgspec.json.encode(in_force).decode())


def last(state: Database) -> LastSweep | None:
    text = meta.get(state, "last_sweep")
    return msgspec.json.decode(text, type=LastSweep) if text else None


def note(state: Database, job: str, error: str | None) -> None:
    with state.transaction(durable=False):
        archived = state.value("SELECT count(*) FROM results WHERE job = ? AND outcome = 'done'", job)
        before = None if archived else last(state)
        made = LastSweep(
            job, now_ms(), archived, error, before and (before if before.archived else before.earlier)
        )
        meta.put(state, "last_sweep", msgspec.json.encode(made).decode())
