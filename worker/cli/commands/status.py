"""`status`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

import msgspec

from dsh_steward.worker.cli import exits, inputs, options, output
from dsh_steward.worker.state.sweeps import LastSweep, Rules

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
            "Rules": "; ".join(_rules(found.rules)),
            "Swept": _last_sweep(found.last_sweep),
        }
        for label, text in lines.items():
            output.say(f"{label:<10}{text}")
        for obstacle in found.obstacles:
            output.say(f"{'Blocked':<10}{obstacle}")
        for job in found.waiting:
            output.say(f"{'Waiting':<10}{job.id} ({job.kind}): {job.waiting_for}")
        if found.waiting and not found.workers:
            output.say("That is as of the last try. `dsh-steward run` or `jobs wait JOB` tries again.")
    return exits.FAILED if found.failing().intersection(arguments.check or DEFAULT_CHECKS) else exits.DONE


def _rules(rules: Rules) -> Iterator[str]:
    yield f"auto-archive is {'on' if rules.auto_archive else 'off'}, {rules.max_sessions} a workspace"
    for text, days in {
        "restored or moved ones are spared": rules.spare_days,
        "idle ones are archived after": rules.idle_days,
        "archived ones are deleted after": rules.delete_archived_after_days,
        "the trash is emptied after": rules.empty_trash_after_days,
    }.items():
        if days:
            yield f"{text} {days:g} days"
    for name, limits in rules.workspaces.items():
        own = msgspec.to_builtins(limits)
        yield f"{name}: " + (
            "excluded" if limits.exclude else ", ".join(f"{key} {own[key]:g}" for key in own)
        )


def _last_sweep(last: LastSweep | None) -> str:
    if last is None:
        return "never"
    text = f"{output.when(last.time)}, {last.error or f'{last.archived} archived'} (job {last.job})"
    return f"{text}; before that {_last_sweep(last.earlier)}" if last.earlier else text
