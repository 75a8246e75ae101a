"""The web layer's present way to the queue."""

from functools import cache
from typing import Any

from dsh_steward.worker.core.home import Home
from dsh_steward.worker.core.settings import Settings
from dsh_steward.worker.jobs import queue, reports
from dsh_steward.worker.jobs.reports import outcome_fields as outcome_fields
from dsh_steward.worker.requests.codec import Request
from dsh_steward.worker.state import jobs
from dsh_steward.worker.state.jobs import Job as Job
from dsh_steward.worker.steward import Steward


@cache
def _of(home: Home) -> Steward:
    return Steward(home, Settings())


def submit(home: Home, request: Request, cause: str, job_id: str | None = None) -> str:
    return queue.submit(_of(home), request, cause, job_id)


def get(home: Home, job_id: str) -> Job:
    return jobs.get(_of(home).state, job_id)


def named(home: Home, name: str) -> Job:
    return jobs.named(_of(home).state, name)


def recent(home: Home, limit: int) -> list[Job]:
    return jobs.recent(_of(home).state, limit)


def cancel(home: Home, job: Job) -> None:
    queue.cancel(_of(home), job)


def require_cancellable(job: Job) -> None:
    pass


def report(home: Home, job: Job) -> dict[str, Any]:
    return reports.report(_of(home).state, job)
