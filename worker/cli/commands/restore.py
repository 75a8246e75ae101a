"""`restore`."""

from argparse import ArgumentParser, Namespace

from dsh_steward.worker.cli import inputs, options, selecting
from dsh_steward.worker.cli.submitting import run
from dsh_steward.worker.requests.archiving import Restore


def configure(parser: ArgumentParser) -> None:
    selecting.add_selection(options.job(parser, restore))


def restore(arguments: Namespace) -> int:
    steward = inputs.open_home(arguments)
    ids = selecting.chosen_ids(arguments, steward, "restore", "Restore {}?")
    return run(arguments, steward, Restore(ids)) if ids else selecting.nothing_to_do(arguments)
