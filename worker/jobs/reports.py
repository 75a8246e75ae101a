"""What came of a job, for every surface."""

from typing import Any

import msgspec

from dsh_steward.worker.core.database import Database
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.requests import codec
from dsh_steward.worker.requests.base import ForIds
from dsh_steward.worker.requests.codec import Request
from dsh_steward.worker.state import jobs, results
from dsh_steward.worker.state.jobs import Job


def report(state: Database, job: Job) -> dict[str, Any]:
    """What a change prints with `--json`, and what the HTTP API answers."""
    return {"job": job.id} | outcome_fields(results.of_job(state, job.id), job.error, job.waiting_for)


def outcome_fields(found: list[results.Result], error: str | None, waiting_for: str | None) -> dict[str, Any]:
    rows: list[dict[str, Any]] = [
        {"id": each.id, "ok": each.ok}
        | ({"reason" if each.ok else "error": each.reason} if each.reason else {})
        for each in found
    ]
    if error and all(each.ok for each in found):  # or a reader of the results alone would see success
        rows.append({"id": None, "ok": False, "error": error})
    return {"results": rows} | {
        key: text for key, text in (("error", error), ("waiting_for", waiting_for)) if text
    }


def retry_request(state: Database, job: Job) -> Request:
    """The job's request, less the ids that succeeded."""
    if not job.has_ended or job.state == "done":
        raise Refusal(f"job {job.id} is {job.state}, so there is nothing to retry")
    text, version = jobs.stored_request(state, job.id)
    if job.kind == jobs.DEAD_LETTER and not text:
        raise Refusal(f"this message holds no request that could be run ({job.error}); send it again, mended")
    if not text:
        raise Refusal(f"the conversation of job {job.id} has been erased, so there is nothing to retry")
    request = codec.parse(codec.encode(codec.decode(text, version)))
    if isinstance(request, ForIds) and job.kind != jobs.DEAD_LETTER:
        ids = [result.id for result in results.of_job(state, job.id) if not result.ok]
        return msgspec.structs.replace(request, ids=ids)
    return request
