"""`rename`."""

from argparse import ArgumentParser, Namespace

from dsh_steward.worker.cli import inputs, options
from dsh_steward.worker.cli.submitting import run
from dsh_steward.worker.requests.writing import Rename


def configure(parser: ArgumentParser) -> None:
    options.job(parser, rename)
    parser.add_argument("id", metavar="ID")
    parser.add_argument("title", metavar="TITLE")


def rename(arguments: Namespace) -> int:
    return run(arguments, inputs.open_home(arguments), Rename(arguments.id, arguments.title))
