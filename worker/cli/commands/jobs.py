"""`jobs`."""

from argparse import ArgumentParser, Namespace

import msgspec

from dsh_steward.worker.cli import exits, inputs, options, output, submitting
from dsh_steward.worker.jobs import queue, reports
from dsh_steward.worker.jobs.client import Client
from dsh_steward.worker.state import jobs, results
from dsh_steward.worker.state.jobs import Job

CANCEL_PATIENCE_SECONDS = 5


def configure(parser: ArgumentParser) -> None:
    options.plain(parser, list_jobs)
    actions = options.Subcommands(parser)
    listing = options.plain(
        actions.add("list", "list the jobs that have not ended, and the latest that have"), list_jobs
    )
    listing.add_argument(
        "--limit", type=options.count, default=20, metavar="N", help="how many ended ones (default: 20)"
    )
    listing.add_argument(
        "--all", "-a", action="store_true", help="include automatic ones that found nothing to do"
    )
    for action in (
        options.add_waiting(
            options.plain(actions.add("wait", "wait for a job, running it if no worker does"), wait)
        ),
        options.plain(actions.add("show", "show a job and its results"), show),
        options.change(actions.add("cancel", "drop what a job has not yet started"), cancel),
        options.job(actions.add("retry", "run again what did not succeed"), retry),
    ):
        action.add_argument("job", metavar="JOB")


def list_jobs(arguments: Namespace) -> None:
    state = inputs.open_home(arguments).state
    found = jobs.recent(state, getattr(arguments, "limit", 20), uneventful=getattr(arguments, "all", False))
    if arguments.json:
        output.as_json(found)
    elif found:
        print_jobs(found)
    else:
        output.note("No jobs.")


def print_jobs(found: list[Job]) -> None:
    rows = [
        (
            job.id,
            job.kind,
            job.cause,
            job.state,
            f"{job.finished}/{max(job.total or 0, job.finished)}",
            output.when(job.created_at),
            job.waiting_for or job.error,
        )
        for job in found
    ]
    output.table(("JOB", "KIND", "CAUSE", "STATE", "DONE", "CREATED", "NOTE"), rows)


def show(arguments: Namespace) -> None:
    steward = inputs.open_home(arguments)
    job = jobs.named(steward.state, arguments.job)
    if arguments.json:
        output.as_json(msgspec.to_builtins(job) | reports.report(steward.state, job))
        return
    print_jobs([job])
    print()
    submitting.print_results(steward, results.of_job(steward.state, job.id), None, limit=None)


def wait(arguments: Namespace) -> int:
    steward = inputs.open_home(arguments)
    job = jobs.named(steward.state, arguments.job)
    if arguments.close_terminals:
        queue.let_close_terminals(steward, job)
    with Client(steward) as client:
        job = submitting.wait(arguments, client, job.id)
    return submitting.report(arguments, steward, job)


def cancel(arguments: Namespace) -> int:
    steward = inputs.open_home(arguments)
    job = jobs.named(steward.state, arguments.job)
    queue.cancel(steward, job, dry_run=arguments.dry_run)
    if not arguments.dry_run:
        with Client(steward) as client:
            job = client.wait(job.id, CANCEL_PATIENCE_SECONDS)
    if arguments.json:
        output.as_json({"state": job.state} | reports.report(steward.state, job))
    else:
        print_jobs([job])
    return exits.DONE if job.has_ended or arguments.dry_run else exits.WAITING


def retry(arguments: Namespace) -> int:
    steward = inputs.open_home(arguments)
    job = jobs.named(steward.state, arguments.job)
    return submitting.run(arguments, steward, reports.retry_request(steward.state, job))
