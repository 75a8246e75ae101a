"""`new`."""

from argparse import ArgumentParser, Namespace

from dsh_steward.worker.cli import inputs, options
from dsh_steward.worker.cli.submitting import run
from dsh_steward.worker.requests.writing import New


def configure(parser: ArgumentParser) -> None:
    options.job(parser, new)
    parser.add_argument("directory", metavar="DIR", help=options.PLACE)
    parser.add_argument("--title")
    parser.add_argument("--preset", help="dsh's agent preset")


def new(arguments: Namespace) -> int:
    steward = inputs.open_home(arguments)
    directory = inputs.target_place(steward, arguments.directory)
    return run(arguments, steward, New(directory, arguments.title, arguments.preset))
