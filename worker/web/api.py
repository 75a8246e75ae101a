"""The HTTP API. docs/panel.md describes it, and `/api/openapi.json` is generated from this file."""

import json
from itertools import islice
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from fastapi import APIRouter, Depends, Query, Request, Response

from dsh_steward.worker.audit.files import Tail
from dsh_steward.worker.catalog.search import Filters
from dsh_steward.worker.core.errors import UsageError
from dsh_steward.worker.dsh.messages import Role
from dsh_steward.worker.jobs import health, records
from dsh_steward.worker.operations import dispatch
from dsh_steward.worker.queries import excerpts, naming, transcript
from dsh_steward.worker.requests import codec
from dsh_steward.worker.requests.archiving import Sweep
from dsh_steward.worker.requests.writing import MAX_PICKS, Pick
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.web import slash, tools, views
from dsh_steward.worker.web.submitting import submit_and_wait

T = TypeVar("T")
CAUSE = "panel"
AUDIT_PAGE = 200

router = APIRouter(prefix="/api")
(_REQUEST_SCHEMA, _PICKS_SCHEMA), SCHEMAS = msgspec.json.schema_components(
    [codec.Request, list[Pick]], ref_template="#/components/schemas/{name}"
)


def _steward(request: Request) -> Steward:
    steward: Steward = request.app.state.steward
    return steward


async def _body(request: Request) -> bytes:
    return await request.body()


Here = Annotated[Steward, Depends(_steward)]
Body = Annotated[bytes, Depends(_body)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Number = Annotated[int, Query(ge=0, lt=2**53)]


def reply(value: object, status: int = 200) -> Response:
    return Response(json.dumps(msgspec.to_builtins(value)), status, media_type="application/json")


def _decoded(body: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"bad request: {error}") from None


def _taking(schema: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


@router.get("/sessions")
def list_sessions(
    steward: Here,
    workspace: str = "",
    query: str = "",
    state: Literal["", "active", "archived", "running", "open", "closed"] = "",
    kind: Literal["", "conversation", "blank", "subagent"] = "",
    sort: views.SortKey = "last_active",
    ascending: bool = False,
    offset: Number = 0,
    limit: Limit = 100,
) -> Response:
    """A page of sessions: `{total, counts, rows}`. A row's `blocked` gives the reason against each action."""
    filters = views.Selection(workspace, query, state, kind, sort, ascending)
    return reply(views.page(steward, filters, offset, limit))


@router.get("/workspaces")
def list_workspaces(steward: Here) -> Response:
    """Each workspace with its sessions and bytes: `[{id, title, path, sessions, bytes}]`."""
    return reply(views.workspaces(steward))


@router.get("/messages")
def read_messages(steward: Here, session: str, last: Number | None = None, limit: Limit = 100) -> Response:
    """A session's final messages, up to seq `last`: `[{seq, role, time, text}]`."""
    return reply(
        list(transcript.read(steward.home, naming.session_named(steward.catalog, session), 0, last, limit))
    )


@router.get("/search")
def search(steward: Here, text: str, role: Role | None = None, limit: Limit = 50) -> Response:
    """Messages that hold the text, newest first: `[{id, seq, role, time, snippet, title}]`."""
    steward.search.catch_up()
    return reply(steward.search.find(text, Filters(role=role), limit))


@router.post("/estimate", openapi_extra=_taking(_PICKS_SCHEMA))
def estimate(steward: Here, body: Body) -> Response:
    """The size of the block that these picks would make: `{tokens, budget}`."""
    chosen = excerpts.gather(steward, _decoded(body, list[Pick])[:MAX_PICKS])
    return reply(
        {"tokens": excerpts.estimate_block(steward, chosen), "budget": steward.settings.max_inject_tokens}
    )


@router.post("/jobs", openapi_extra=_taking(_REQUEST_SCHEMA))
def submit_job(
    steward: Here, body: Body, wait: Annotated[float, Query(ge=0, le=60)] = 10, dry_run: bool = False
) -> Response:
    """Run a job and wait for it: `{job, results}`. 202 if it has not ended, 409 if all of it was refused."""
    request = codec.parse(body)
    if dry_run:
        report = {"job": None} | records.outcome_fields(*dispatch.rehearse(steward, request), None)
        return _with_status(report, 409)
    job = submit_and_wait(steward, request, CAUSE, wait)
    report = records.report(steward.home, job)
    return (
        _with_status(report, 500 if job.state == "failed" else 409) if job.has_ended else reply(report, 202)
    )


def _with_status(report: dict[str, Any], if_none_succeeded: int) -> Response:
    rows = report["results"]
    if rows and not any(row["ok"] for row in rows):
        return reply({"error": rows[0]["error"]} | report, if_none_succeeded)
    return reply(report)


@router.get("/jobs")
def list_jobs(steward: Here, limit: Limit = 30) -> Response:
    """Every job that has not ended, then the latest that have."""
    return reply(records.recent(steward.home, limit))


@router.get("/jobs/{job_id}")
def show_job(steward: Here, job_id: str) -> Response:
    """One job with its results."""
    job = records.named(steward.home, job_id)
    return reply(msgspec.to_builtins(job) | records.report(steward.home, job))


@router.post("/jobs/{job_id}/cancel")
def cancel_job(steward: Here, job_id: str) -> Response:
    """Drop what the job has not yet started."""
    job = records.named(steward.home, job_id)
    records.require_cancellable(job)
    records.cancel(steward.home, job)
    return reply({"job": job.id}, 202)


@router.get("/sweep")
def preview_sweep(steward: Here) -> Response:
    """What a sweep would archive now: `{results: [{id, title, reason}], error}`."""
    found, error = dispatch.rehearse(steward, Sweep())
    sessions = steward.catalog.with_ids(result.id for result in found)
    rows = [
        {"id": each.id, "title": sessions[each.id][0].title, "reason": each.reason}
        for each in found
        if each.id in sessions
    ]
    return reply({"results": rows, "error": error})


@router.get("/audit")
def read_audit(steward: Here, after: Number | None = None) -> Response:
    """The records after that seq, or the latest, oldest first."""
    start = max(steward.audit.last_seq() - AUDIT_PAGE, 0) if after is None else after
    return reply([line.record for line in islice(Tail(steward.home.audit, start).read(), AUDIT_PAGE)])


@router.get("/status")
def status(steward: Here) -> Response:
    """What `dsh-steward status --json` prints."""
    return reply(health.check(steward))


@router.get("/revision")
def revision(steward: Here) -> Response:
    """`{revision}`, which changes when anything else here may have."""
    return reply({"revision": views.revision(steward)})


@router.post("/dsh/command", include_in_schema=False)
def slash_command(steward: Here, body: Body) -> Response:
    return reply(slash.answer(steward, _decoded(body, slash.Invocation)))


@router.post("/dsh/tool", include_in_schema=False)
def model_tool(steward: Here, body: Body) -> Response:
    return reply(tools.answer(steward, _decoded(body, tools.Call)))
