"""`status`."""

from argparse import ArgumentParser, Namespace

from dsh_steward.worker.cli import exits, inputs, options, output

DEFAULT_CHECKS = ("redis", "worker", "watcher")


def configure(parser: ArgumentParser) -> None:
    options.plain(parser, status)
    parser.add_argument(
        "--check",
        action="append",
        choices=("redis", "worker", "watcher", "bridge"),
        help="what the exit status depends on (default: redis, worker and watcher)",
    )


def status(arguments: Namespace) -> int:
    from dsh_steward.worker.jobs import health

    found = health.check(inputs.open_home(arguments))
    if arguments.json:
        output.as_json(found)
    else:
        lines = {
            "Home": f"{found.home} (id {found.home_id})",
            "Redis": f"up, at {found.redis}" if found.redis else f"down: {found.redis_problem}",
            "Workers": found.workers or "none; `dsh-steward run` starts everything",
            "Watchers": found.watchers or "none",
            "Bridge": found.bridge,
            "Queues": ", ".join(f"{name} {depth}" for name, depth in found.queues.items()) or "unknown",
            "Jobs": ", ".join(f"{count} {state}" for state, count in found.jobs.items())
            or "none outstanding",
        }
        for label, text in lines.items():
            output.say(f"{label:<10}{text}")
        for job in found.waiting:
            output.say(f"{'Waiting':<10}{job.id} ({job.kind}): {job.waiting_for}")
        if found.waiting and not found.workers:
            output.say("That is as of the last try. `dsh-steward run` or `jobs wait JOB` tries again.")
    return exits.FAILED if found.failing().intersection(arguments.check or DEFAULT_CHECKS) else exits.DONE
