"""`jobs`."""

from argparse import ArgumentParser, Namespace

import msgspec

from dsh_steward.worker.cli import exits, inputs, options, output, submitting
from dsh_steward.worker.jobs import records
from dsh_steward.worker.jobs.client import Client
from dsh_steward.worker.jobs.records import Job
from dsh_steward.worker.state import results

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
        options.add_patience(
            options.plain(actions.add("wait", "wait for a job, running it if no worker does"), wait)
        ),
        options.plain(actions.add("show", "show a job and its results"), show),
        options.change(actions.add("cancel", "drop what a job has not yet started"), cancel),
        options.job(actions.add("retry", "run again what did not succeed"), retry),
    ):
        action.add_argument("job", metavar="JOB")


def list_jobs(arguments: Namespace) -> None:
    home = inputs.open_home(arguments).home
    jobs = records.recent(home, getattr(arguments, "limit", 20), uneventful=getattr(arguments, "all", False))
    if arguments.json:
        output.as_json(jobs)
    elif jobs:
        print_jobs(jobs)
    else:
        output.note("No jobs.")


def print_jobs(jobs: list[Job]) -> None:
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
        for job in jobs
    ]
    output.table(("JOB", "KIND", "CAUSE", "STATE", "DONE", "CREATED", "NOTE"), rows)


def show(arguments: Namespace) -> None:
    steward = inputs.open_home(arguments)
    job = records.named(steward.home, arguments.job)
    if arguments.json:
        output.as_json(msgspec.to_builtins(job) | records.report(steward.home, job))
        return
    print_jobs([job])
    print()
    submitting.print_results(steward, results.of_job(steward.state, job.id), None, limit=None)


def wait(arguments: Namespace) -> int:
    steward = inputs.open_home(arguments)
    job = records.named(steward.home, arguments.job)
    with Client(steward) as client:
        submitting.wait(arguments, client, job.id)
    return submitting.report(arguments, steward, records.get(steward.home, job.id))


def cancel(arguments: Namespace) -> int:
    steward = inputs.open_home(arguments)
    job = records.named(steward.home, arguments.job)
    records.require_cancellable(job)
    if not arguments.dry_run:
        records.cancel(steward.home, job)
        with Client(steward) as client:
            client.ensure_worker()
            job = client.wait(job.id, CANCEL_PATIENCE_SECONDS)
    if arguments.json:
        output.as_json({"state": job.state} | records.report(steward.home, job))
    else:
        print_jobs([job])
    return exits.DONE if job.has_ended or arguments.dry_run else exits.WAITING


def retry(arguments: Namespace) -> int:
    steward = inputs.open_home(arguments)
    job = records.named(steward.home, arguments.job)
    return submitting.run(arguments, steward, records.retry_request(steward.home, job))
