"""`sweep`."""

from argparse import ArgumentParser, Namespace

from dsh_steward.worker.cli import inputs, options, output
from dsh_steward.worker.cli.submitting import print_rehearsal, run
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.jobs import presence
from dsh_steward.worker.requests.archiving import Sweep
from dsh_steward.worker.state import sweeps
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.steward import Steward


def configure(parser: ArgumentParser) -> None:
    options.job(parser, sweep)
    options.add_limits(parser)
    parser.add_argument("--workspace", "-w", metavar="W", help=f'only this: {options.PLACE}, or "ungrouped"')


def sweep(arguments: Namespace) -> int:
    steward = inputs.open_home(arguments)
    workspace = None if arguments.workspace is None else inputs.place(steward, arguments.workspace)
    request = Sweep.under(steward.settings, workspace)
    return _preview(arguments, steward, request) if arguments.dry_run else run(arguments, steward, request)


def _automatic(arguments: Namespace, steward: Steward, request: Sweep) -> Sweep | None:
    """The running worker's limits, which its flags may have set, unless others are being tried."""
    rules = sweeps.rules(steward.state) if presence.count(steward.home, "worker") else None
    if rules is None or arguments.max_sessions or arguments.max_age_days or arguments.idle_days:
        return None
    return Sweep(
        rules.max_sessions, rules.max_age_days, rules.idle_days, rules.workspaces, workspace=request.workspace
    )


def _preview(arguments: Namespace, steward: Steward, request: Sweep) -> int:
    from dsh_steward.worker.operations.sweep import preview

    try:
        foreseen = preview(steward, request, _automatic(arguments, steward, request))
    except Refusal as refusal:
        return print_rehearsal(arguments, steward, [], str(refusal))
    now = [Result(each.id, "session.archived", reason=each.reason) for each in foreseen if each.when == "now"]
    later = [each for each in foreseen if each.when == "next"]
    status = print_rehearsal(arguments, steward, now, None, {"next": later})
    if later and not arguments.json:
        output.say("With auto-archive on, the next new session in its workspace also takes the place of:")
        output.table(
            ("ID", "TITLE", "REASON"),
            [(each.id, each.title, each.reason) for each in later],
            flexible=("TITLE",),
        )
    return status
