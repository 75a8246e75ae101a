"""What `run`, `worker` and `watch` share."""

import signal
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from dsh_steward.worker.cli import options, output
from dsh_steward.worker.core.errors import StewardError
from dsh_steward.worker.jobs import logs
from dsh_steward.worker.jobs.connection import RedisConnection
from dsh_steward.worker.operations import observe
from dsh_steward.worker.service import components
from dsh_steward.worker.steward import Steward

REVIVE_SECONDS = 1


def add_worker_options(parser: ArgumentParser) -> None:
    options.add_switch(parser, "--auto-archive", "sweep whenever a session is created (default: off)")
    options.add_limits(parser)
    parser.add_argument("--metrics-port", metavar="PORT", help="serve Prometheus metrics here")


@contextmanager
def until_stopped(arguments: Namespace, steward: Steward) -> Iterator[tuple[ExitStack, RedisConnection]]:
    """The block starts the parts. A signal then stops them, each after its current step."""
    logs.configure(verbose=True, as_json=arguments.json)
    stop = threading.Event()
    with ExitStack() as stack:
        connection = stack.enter_context(RedisConnection(steward.home, steward.settings.redis_url))
        yield stack, connection
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
                signal.signal(number, lambda *_: stop.set())
        announce(arguments, "ready", f"Ready, for {steward.home.root}. Ctrl-C stops it.")
        while not stop.wait(REVIVE_SECONDS):
            with suppress(StewardError, OSError):  # `status` shows that it is down
                connection.revive()


def start_worker(
    arguments: Namespace, steward: Steward, stack: ExitStack, connection: RedisConnection
) -> None:
    with output.progress("Reading sessions") as update:
        steward.catalog.refresh(progress=update)
    observe.observe(steward)
    stack.enter_context(components.working(steward, connection))
    settings = steward.settings
    on = f"Auto-archive is on: {settings.max_sessions} sessions a workspace. Open ones are never archived."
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
