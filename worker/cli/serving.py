"""What `run`, `worker` and `watch` share."""

import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from dsh_steward.worker.cli import options, output
from dsh_steward.worker.core import signals, system
from dsh_steward.worker.core.errors import StewardError
from dsh_steward.worker.jobs import logs
from dsh_steward.worker.jobs.connection import RedisConnection
from dsh_steward.worker.service import components
from dsh_steward.worker.steward import Steward

REVIVE_SECONDS = 1


def add_worker_options(parser: ArgumentParser) -> None:
    options.add_switch(parser, "--auto-archive", "sweep whenever a session is created (default: off)")
    options.add_limits(parser)
    parser.add_argument("--metrics-port", metavar="PORT", help="serve Prometheus metrics here")


@contextmanager
def until_stopped(
    arguments: Namespace, steward: Steward, on_round: Callable[[], None] | None = None
) -> Iterator[tuple[ExitStack, RedisConnection]]:
    """The block starts the components. A signal then stops them, each after its current step."""
    logs.configure(verbose=True, as_json=arguments.json)
    stop, identity = threading.Event(), system.identity(steward.home.root)
    with ExitStack() as stack:
        connection = stack.enter_context(RedisConnection(steward))
        yield stack, connection
        signals.on_ending(stop.set)
        announce(arguments, "ready", f"Ready, for {steward.home.root}. Ctrl-C stops it.")
        while not stop.wait(REVIVE_SECONDS):
            if system.identity(steward.home.root) != identity:
                raise StewardError(
                    f"{steward.home.root} has been renamed or removed; start again with its new path"
                )
            if on_round:
                on_round()
            with suppress(StewardError, OSError):  # `status` shows that it is down
                connection.revive()


def start_worker(
    arguments: Namespace, steward: Steward, stack: ExitStack, connection: RedisConnection
) -> None:
    with output.progress("Reading sessions") as update:
        steward.catalog.refresh(progress=update)
    stack.enter_context(components.working(steward, connection))
    settings = steward.settings
    on = f"Auto-archive is on: {settings.max_sessions} sessions a workspace."
    announce(
        arguments,
        "auto_archive",
        on if settings.auto_archive else "Auto-archive is off; --auto-archive turns it on.",
    )


def announce(arguments: Namespace, event: str, text: str) -> None:
    if arguments.json:
        output.as_json({"event": event, "message": text})
    else:
        print(output.one_line(text), flush=True)
