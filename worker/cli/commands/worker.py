"""`worker`."""

from argparse import ArgumentParser, Namespace

from dsh_steward.worker.cli import inputs, options, serving


def configure(parser: ArgumentParser) -> None:
    options.plain(parser, serve)
    serving.add_worker_options(parser)


def serve(arguments: Namespace) -> None:
    steward = inputs.open_home(arguments)
    with serving.until_stopped(arguments, steward) as (stack, connection):
        serving.start_worker(arguments, steward, stack, connection)
