"""`watch`."""

from argparse import ArgumentParser, Namespace

from dsh_steward.worker.cli import inputs, options, serving
from dsh_steward.worker.service import components


def configure(parser: ArgumentParser) -> None:
    options.plain(parser, watch)


def watch(arguments: Namespace) -> None:
    steward = inputs.open_home(arguments)
    with serving.until_stopped(arguments, steward) as (stack, connection):
        stack.enter_context(components.watching(steward, connection))
