"""`restore`."""

from argparse import ArgumentParser, Namespace

from dsh_steward.worker.cli import inputs, options
from dsh_steward.worker.cli.submitting import run
from dsh_steward.worker.requests.archiving import Restore


def configure(parser: ArgumentParser) -> None:
    options.job(parser, restore)
    options.add_ids(parser)


def restore(arguments: Namespace) -> int:
    return run(arguments, inputs.open_home(arguments), Restore(inputs.ids(arguments)))
