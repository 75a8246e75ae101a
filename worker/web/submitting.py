"""Submits a job for a caller that can wait only briefly."""

import time

from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.jobs import records
from dsh_steward.worker.jobs.client import poll_pause
from dsh_steward.worker.jobs.records import Job
from dsh_steward.worker.requests.codec import Request
from dsh_steward.worker.state import results
from dsh_steward.worker.steward import Steward

IN_DSH_WAIT_SECONDS = 20
WAITING_PATIENCE_SECONDS = 1


def submit_and_wait(steward: Steward, request: Request, cause: str, seconds: float) -> Job:
    job_id, started = records.submit(steward.home, request, cause), time.monotonic()
    while not (job := records.get(steward.home, job_id)).has_ended:
        elapsed = time.monotonic() - started
        if elapsed >= (min(seconds, WAITING_PATIENCE_SECONDS) if job.state == "waiting" else seconds):
            break
        time.sleep(poll_pause(elapsed))
    return job


def changed_session(steward: Steward, request: Request) -> str:
    """For a request from inside dsh: the id that it changed, or a refusal that says why none was."""
    job = submit_and_wait(steward, request, "dsh", IN_DSH_WAIT_SECONDS)
    found = results.of_job(steward.state, job.id)
    if not job.has_ended:
        raise Refusal(
            f"Not done yet. Job {job.id} goes on by itself: {job.waiting_for or 'it is still running'}."
        )
    if job.state != "done":
        raise Refusal(job.error or found[0].reason)
    return found[0].id
