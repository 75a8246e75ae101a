"""Runs a request as a job, or as a dry run, and prints what came of it."""

import os
import sys
from argparse import Namespace
from collections import Counter

import msgspec

from dsh_steward.worker.cli import exits, output
from dsh_steward.worker.core.errors import UsageError
from dsh_steward.worker.jobs import doorbell, presence, queue, reports
from dsh_steward.worker.jobs.client import Client
from dsh_steward.worker.queries import trash, undoable
from dsh_steward.worker.requests import codec
from dsh_steward.worker.requests.codec import Request
from dsh_steward.worker.state import jobs, results
from dsh_steward.worker.state.jobs import Job
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.steward import Steward

CAUSE = "command"
LISTED_SUCCESSES = 40


def run(arguments: Namespace, steward: Steward, request: Request) -> int:
    if "" in (*getattr(request, "ids", ()), *msgspec.structs.astuple(request)):
        raise UsageError("an id, a title or another argument is empty text")
    request = codec.parse(codec.encode(request))  # the limits that any other surface meets
    if arguments.dry_run:
        return _rehearse(arguments, steward, request)
    if arguments.no_wait:
        return _hand_over(arguments, steward, request)
    with Client(steward) as client:
        client.ensure_worker()  # first, so that an unreachable Redis leaves no job behind
        job_id = queue.submit(steward, request, CAUSE, close_terminals=arguments.close_terminals)
        job = wait(arguments, client, job_id)
    return report(arguments, steward, job)


def wait(arguments: Namespace, client: Client, job_id: str) -> Job:
    try:
        with output.progress("Working") as update:
            return client.wait(job_id, arguments.patience, lambda job: update(job.finished, job.total or 0))
    except KeyboardInterrupt:
        output.note(f"Job {job_id} stays queued; `dsh-steward jobs cancel {job_id}` drops the rest of it.")
        raise


def report(arguments: Namespace, steward: Steward, job: Job) -> int:
    if not job.has_ended and jobs.has_ended(steward.state, job.id):  # while its worker was stopping
        job = jobs.get(steward.state, job.id)
    if arguments.json:
        output.as_json(reports.report(steward.state, job))
    else:
        found = results.of_job(steward.state, job.id)
        print_results(steward, found, job.error)
        if job.has_ended and (found or not job.error):
            undo = f" To reverse it: dsh-steward undo {job.id}" * bool(
                undoable.among(steward.state, [job.id])
            )
            output.say(f"{_tally(found)} (job {job.id}).{undo}")
    if job.has_ended:
        return exits.DONE if job.state == "done" else exits.FAILED
    after = (
        "by itself"
        if doorbell.ring(steward.home)
        else f"with `dsh-steward run` or `dsh-steward jobs wait {job.id}`"
    )
    output.note(f"Job {job.id} is waiting: {job.waiting_for}. It goes on {after}.")
    return exits.WAITING


def print_results(
    steward: Steward, found: list[Result], error: str | None, limit: int | None = LISTED_SUCCESSES
) -> None:
    successes = [each for each in found if each.ok]
    shown = successes[:limit] + [each for each in found if not each.ok and each.reason != error]
    titles = {
        key: copies[0].title for key, copies in steward.catalog.with_ids(each.id for each in shown).items()
    }
    if any(each.event == "session.deleted" for each in shown):
        titles |= {entry.id: entry.title for entry in trash.entries(steward.home)}
    if shown:
        rows = [(each.id, _verb(each), titles.get(each.id), _remark(each)) for each in shown]
        output.table(("ID", "RESULT", "TITLE", "REASON"), rows, flexible=("TITLE",))
    if limit and len(successes) > limit:
        output.say(f"… and {len(successes) - limit} more, which `dsh-steward jobs show` lists.")
    if error:
        output.note(f"dsh-steward: {error}")


def _remark(result: Result) -> str | None:
    return f"{result.reason}, in {result.after}" if result.event == "session.imported" else result.reason


def _verb(result: Result) -> str:
    return (result.event or "unchanged").rpartition(".")[2]


def _tally(found: list[Result]) -> str:
    return (
        ", ".join(f"{count} {verb}" for verb, count in Counter(map(_verb, found)).items()) or "Nothing to do"
    )


def _rehearse(arguments: Namespace, steward: Steward, request: Request) -> int:
    from dsh_steward.worker.operations import dispatch

    return print_rehearsal(arguments, steward, *dispatch.rehearse(steward, request))


def print_rehearsal(
    arguments: Namespace,
    steward: Steward,
    found: list[Result],
    error: str | None,
    more: dict[str, object] | None = None,
) -> int:
    if arguments.json:
        output.as_json({"job": None} | reports.outcome_fields(found, error, None) | (more or {}))
    else:
        print_results(steward, found, error, limit=None)
        output.say(f"Dry run, nothing was changed. It would be: {_tally(found).lower()}.")
    return exits.DONE if error is None and all(each.ok for each in found) else exits.FAILED


def _hand_over(arguments: Namespace, steward: Steward, request: Request) -> int:
    is_served = presence.count(steward.home, "worker")  # another command's worker may be about to leave
    if not is_served:
        from dsh_steward.worker.jobs.connection import RedisConnection

        with RedisConnection(steward):
            pass  # any fault shows here, where the user can see it
    job_id = queue.submit(steward, request, CAUSE, close_terminals=arguments.close_terminals)
    if not is_served:
        import subprocess

        url = {"DSH_STEWARD_REDIS_URL": steward.settings.redis_url or ""}
        subprocess.Popen(
            [
                sys.executable,
                "-P",
                "-m",
                "dsh_steward.worker",
                "--home",
                str(steward.home.root),
                "jobs",
                "wait",
                job_id,
            ],
            env=os.environ | url,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    if arguments.json:
        output.as_json({"job": job_id, "results": []})
    else:
        output.say(job_id)
    return exits.DONE
