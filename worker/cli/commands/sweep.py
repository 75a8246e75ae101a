"""`sweep`."""

from argparse import ArgumentParser, Namespace

from dsh_steward.worker.cli import inputs, options, output
from dsh_steward.worker.cli.submitting import run
from dsh_steward.worker.requests.archiving import Sweep


def configure(parser: ArgumentParser) -> None:
    options.job(parser, sweep)
    options.add_limits(parser)


def sweep(arguments: Namespace) -> int:
    steward = inputs.open_home(arguments)
    status = run(arguments, steward, Sweep.under(steward.settings))
    if not arguments.json and (opened := steward.host.presence().open):
        output.note(
            f"{len(opened)} open in dsh, which keeps a session open until it exits, and so never swept."
        )
    return status
