"""Runs a job for a caller that can wait only briefly."""

import threading

from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.jobs import queue, waiting
from dsh_steward.worker.requests.codec import Request
from dsh_steward.worker.state import results
from dsh_steward.worker.steward import Steward

IN_DSH = "dsh"
IN_DSH_WAIT_SECONDS = 20
PATIENCE_SECONDS = 1  # with a job that does nothing but wait

carrying_basket = threading.Lock()  # held from seeing that no job carries a basket until one does


def changed_session(steward: Steward, request: Request) -> str:
    """For a request from inside dsh: the id that it changed, or a refusal that says why none was."""
    return changed_by(steward, queue.submit(steward, request, IN_DSH))


def changed_by(steward: Steward, job_id: str) -> str:
    job = waiting.wait(steward, job_id, patience=PATIENCE_SECONDS, limit=IN_DSH_WAIT_SECONDS)
    found = results.of_job(steward.state, job.id)
    if not job.has_ended:
        raise Refusal(
            f"Not done yet. Job {job.id} goes on by itself: {job.waiting_for or 'it is still running'}."
        )
    if job.state != "done":
        raise Refusal(
            job.error or next((each.reason for each in found if not each.ok), f"it was {job.state}")
        )
    return found[0].id
