"""`archive`."""

from argparse import ArgumentParser, Namespace

from dsh_steward.worker.cli import inputs, options
from dsh_steward.worker.cli.submitting import run
from dsh_steward.worker.requests.archiving import Archive


def configure(parser: ArgumentParser) -> None:
    options.job(parser, archive)
    options.add_ids(parser)


def archive(arguments: Namespace) -> int:
    return run(arguments, inputs.open_home(arguments), Archive(inputs.ids(arguments)))
