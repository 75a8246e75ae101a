"""Routes that run jobs and tell what they did."""

import secrets
from itertools import islice
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Query, Response
from msgspec import Struct

from dsh_steward.worker.audit.files import Tail
from dsh_steward.worker.jobs import queue, reports, waiting
from dsh_steward.worker.operations import dispatch
from dsh_steward.worker.queries import selection, undoable
from dsh_steward.worker.queries.filters import Filters
from dsh_steward.worker.requests import codec
from dsh_steward.worker.requests.base import Names
from dsh_steward.worker.state import jobs, results, subjects
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.web import views
from dsh_steward.worker.web.api.common import Body, Here, Limit, Number, checked_id, decoded, reply, taking
from dsh_steward.worker.web.submitting import PATIENCE_SECONDS

CAUSE = "panel"
NAMED_SUBJECTS = 3

router = APIRouter()


class _Submission:
    """The parameters of each route that runs a job."""

    def __init__(
        self,
        steward: Here,
        wait: Annotated[float, Query(ge=0, le=60)] = 10,
        job: str | None = None,
        close_terminals: bool = False,
    ) -> None:
        self._steward = steward
        self._wait = wait
        self._close_terminals = close_terminals
        self.job = checked_id(job) if job else secrets.token_hex(6)

    def start(self, request: codec.Request) -> str:
        return queue.submit(self._steward, request, CAUSE, self.job, close_terminals=self._close_terminals)

    def report(self, job_id: str) -> Response:
        job = waiting.wait(self._steward, job_id, patience=PATIENCE_SECONDS, limit=self._wait)
        report = reports.report(self._steward.state, job)
        if not job.has_ended:
            return reply(report, 202)
        return _with_status(report, 500 if job.state == "failed" else 409)


Submitter = Annotated[_Submission, Depends()]


class _Choice(Struct):
    kind: str = ""
    filters: Filters | None = None
    ids: Names | None = None


@router.post("/jobs", openapi_extra=taking(codec.Request))
def submit_job(steward: Here, body: Body, submit: Submitter, dry_run: bool = False) -> Response:
    """Run a job and wait for it: `{job, results}`. 202 if it has not ended, 409 if all of it was refused.

    `filters` may stand in for `ids`. A request that is repeated with the same `job` runs once.
    """
    if not (request := _request_in(steward, body)):
        return reply({"job": None, "results": []})
    if dry_run:
        report = {"job": None} | reports.outcome_fields(*dispatch.rehearse(steward, request), None)
        return _with_status(report, 409)
    return submit.report(submit.start(request))


def _request_in(steward: Steward, body: bytes) -> codec.Request | None:
    """None if its filters choose nothing."""
    choice = decoded(body, _Choice)
    if choice.filters is None:
        return codec.parse(body)
    ids = selection.for_change(steward, choice.kind, choice.filters, choice.ids).ids
    fields = {name: value for name, value in decoded(body, dict[str, Any]).items() if name != "filters"}
    return codec.parse(msgspec.json.encode(fields | {"ids": ids})) if ids else None


def _with_status(report: dict[str, Any], if_none_succeeded: int) -> Response:
    rows = report["results"]
    if rows and not any(row["ok"] for row in rows):
        return reply({"error": rows[0]["error"]} | report, if_none_succeeded)
    return reply(report)


@router.get("/jobs")
def list_jobs(steward: Here, limit: Limit = 30) -> Response:
    """Every job that has not ended, then the latest that have, each with its first `subjects`."""
    recent = jobs.recent(steward.state, limit)
    reversible = undoable.among(steward.state, [job.id for job in recent])
    named = {
        job.id: [{"id": id} for id in subjects.first_of(steward.state, job.id, NAMED_SUBJECTS)]
        for job in recent
    }
    views.titled(steward, [subject for each in named.values() for subject in each])
    return reply(
        [
            msgspec.to_builtins(job) | {"undoable": job.id in reversible, "subjects": named[job.id]}
            for job in recent
        ]
    )


@router.get("/jobs/{job_id}")
def show_job(steward: Here, job_id: str, brief: bool = False) -> Response:
    """One job with its results, each with a `title` and whether anything `changed`.

    `brief` leaves the results out until the job has ended.
    """
    job = jobs.named(steward.state, job_id)
    if brief and not job.has_ended:
        return reply(msgspec.to_builtins(job) | {"job": job.id, "results": []})
    report = reports.report(steward.state, job)
    changed = {result.id for result in results.of_job(steward.state, job.id) if result.ok and result.event}
    for row in views.titled(steward, report["results"]):
        row["changed"] = row["id"] in changed
    return reply(
        msgspec.to_builtins(job) | report | {"undoable": bool(undoable.among(steward.state, [job.id]))}
    )


@router.post("/jobs/{job_id}/cancel")
def cancel_job(steward: Here, job_id: str) -> Response:
    """Drop what the job has not yet started."""
    job = jobs.named(steward.state, job_id)
    queue.cancel(steward, job)
    return reply({"job": job.id}, 202)


@router.post("/jobs/{job_id}/close-terminals")
def close_terminals(steward: Here, job_id: str) -> Response:
    """Let it go ahead although that ends a terminal in dsh's sidebar."""
    job = jobs.named(steward.state, job_id)
    queue.let_close_terminals(steward, job)
    return reply({"job": job.id}, 202)


@router.get("/audit")
def read_audit(steward: Here, after: Number | None = None, limit: Limit = 200) -> Response:
    """The records after that seq, or the latest, oldest first. The session's present `title` is added."""
    start = max(steward.audit.last_seq() - limit, 0) if after is None else after
    lines = islice(Tail(steward.home.audit, start).read(), limit)
    return reply(views.titled(steward, [msgspec.to_builtins(line.record) for line in lines], "session_id"))
