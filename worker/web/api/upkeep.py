"""Routes about the home as a whole: auto-archive, the trash, the disk and the doctor."""

from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Response
from msgspec import UNSET, Meta, Struct, UnsetType

from dsh_steward.worker.audit.record import Event
from dsh_steward.worker.core.errors import MustWait, Refusal
from dsh_steward.worker.core.settings import Count, Span, WorkspaceLimits
from dsh_steward.worker.jobs import health
from dsh_steward.worker.operations import configure, sweep
from dsh_steward.worker.operations.doctor.survey import Survey
from dsh_steward.worker.queries import trash, usage
from dsh_steward.worker.requests.archiving import Sweep
from dsh_steward.worker.requests.base import Name
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.web import views
from dsh_steward.worker.web.api.common import Body, Here, Limit, decoded, reply, taking
from dsh_steward.worker.web.api.jobs import CAUSE

router = APIRouter()


class AutoArchive(Struct, forbid_unknown_fields=True):
    """What is left out stays as it is, and null removes it. No other setting can be changed from a page."""

    auto_archive: bool | UnsetType = UNSET
    max_sessions: Count | UnsetType | None = UNSET
    max_age_days: Span | UnsetType | None = UNSET
    idle_days: Span | UnsetType | None = UNSET
    spare_days: Annotated[float, Meta(ge=0)] | UnsetType | None = UNSET
    workspaces: dict[Name, WorkspaceLimits | None] | UnsetType = UNSET


@router.get("/settings")
def show_settings(steward: Here) -> Response:
    """The auto-archive settings in force: `{values, fixed}`. `fixed` names the flag or variable that wins."""
    return reply(_settings(steward))


@router.post("/settings", openapi_extra=taking(AutoArchive))
def change_settings(steward: Here, body: Body) -> Response:
    """Write them to the settings file. They take effect at once."""
    change = decoded(body, AutoArchive)
    values = msgspec.to_builtins(change)
    if fixed := {name: source for name, source in _settings(steward)["fixed"].items() if name in values}:
        raise Refusal("; ".join(f"{name} is fixed by {source}" for name, source in fixed.items()))
    if general := {name: value for name, value in values.items() if name != "workspaces"}:
        configure.set_values(steward.home, general)
    for key, limits in (change.workspaces or {}).items():
        configure.set_workspace(steward.home, key, limits)
    steward.audit.add(
        [Event("settings.changed", None, None, CAUSE, "done", ", ".join(values))] if values else []
    )
    steward.audit.flush()
    return reply(_settings(steward))


def _settings(steward: Steward) -> dict[str, Any]:
    names, settings, live = AutoArchive.__struct_fields__, steward.settings, steward.live_settings
    return {
        "values": {name: getattr(settings, name) for name in names},
        "fixed": {name: live.fixed_by[name] for name in names if live and name in live.fixed_by},
        "problem": steward.settings_problem,
    }


@router.get("/sweep")
def preview_sweep(steward: Here, workspace: str = "") -> Response:
    """`{results, next, error}`: what a sweep would archive now, and what the next new session would add.

    Each is a list of `{id, title, reason}`.
    """
    try:
        found, error = sweep.preview(steward, Sweep(workspace=workspace or None)), None
    except (Refusal, MustWait) as refusal:
        found, error = [], str(refusal)
    now, then = ([each for each in found if each.when == when] for when in ("now", "next"))
    return reply({"results": now, "next": then, "error": error})


@router.get("/trash")
def list_trash(steward: Here, query: str = "", limit: Limit = 100) -> Response:
    """What was deleted, newest first: `{total, bytes, rows: [{id, title, cwd, bytes, deleted_at}]}`."""
    needle = query.casefold()
    found = [
        each
        for each in trash.entries(steward.home)
        if needle in f"{each.title}\n{each.id}\n{each.cwd}".casefold()
    ]
    names = ("id", "name", "title", "cwd", "bytes", "deleted_at")
    rows = [{name: getattr(each, name) for name in names} for each in found[:limit]]
    return reply({"total": len(found), "bytes": sum(each.bytes for each in found), "rows": rows})


@router.get("/usage")
def measure_usage(steward: Here) -> Response:
    """What `dsh-steward usage --json` prints. It looks at every file of the home."""
    return reply(usage.measure(steward))


@router.get("/doctor")
def examine(steward: Here) -> Response:
    """What `dsh-steward doctor --json` prints, with titles. It reads every log that has changed."""
    return reply(views.titled(steward, msgspec.to_builtins(Survey(steward).findings), "session_id"))


@router.get("/status")
def status(steward: Here) -> Response:
    """What `dsh-steward status --json` prints."""
    return reply(health.check(steward))
