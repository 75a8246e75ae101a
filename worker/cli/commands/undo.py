"""`undo`."""

from argparse import ArgumentParser, Namespace

from dsh_steward.worker.cli import inputs, options
from dsh_steward.worker.cli.submitting import run
from dsh_steward.worker.requests.deleting import Undo


def configure(parser: ArgumentParser) -> None:
    options.job(parser, undo)
    parser.add_argument("job", metavar="JOB")


def undo(arguments: Namespace) -> int:
    return run(arguments, inputs.open_home(arguments), Undo(arguments.job))
