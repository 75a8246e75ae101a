"""`run`, `worker` and `watch`."""

import signal
import threading
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from worker.cli import inputs, output
from worker.core import flock
from worker.core.errors import Refusal, StewardError, describe
from worker.jobs import logs
from worker.jobs.connection import RedisConnection
from worker.operations import bridge, observe
from worker.operations.steward import Steward
from worker.service import parts

REVIVE_SECONDS = 1


def run(arguments: Namespace) -> None:
    steward = inputs.open_home(arguments)
    with flock.claiming(steward.home.run / "run.claim") as mine:
        if not mine:
            raise StewardError(
                "`run` is already going for this home; `dsh-steward worker` adds a worker to it"
            )
        with _until_stopped(arguments, steward) as (stack, connection):
            if not arguments.no_bridge:
                _install_bridge(arguments, steward)
            stack.enter_context(parts.watching(steward, connection))
            _start_worker(arguments, steward, stack, connection)
            stack.enter_context(parts.showing_panel(steward))
            _announce(arguments, "panel", "`dsh-steward panel` opens the web panel.")


def work(arguments: Namespace) -> None:
    steward = inputs.open_home(arguments)
    with _until_stopped(arguments, steward) as (stack, connection):
        _start_worker(arguments, steward, stack, connection)


def watch(arguments: Namespace) -> None:
    steward = inputs.open_home(arguments)
    with _until_stopped(arguments, steward) as (stack, connection):
        stack.enter_context(parts.watching(steward, connection))


@contextmanager
def _until_stopped(arguments: Namespace, steward: Steward) -> Iterator[tuple[ExitStack, RedisConnection]]:
    """The block starts the parts. A signal then stops them, each after its current step."""
    logs.configure(verbose=True, as_json=arguments.json)
    stop = threading.Event()
    with ExitStack() as stack:
        connection = stack.enter_context(RedisConnection(steward.home, steward.settings.redis_url))
        yield stack, connection
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
                signal.signal(number, lambda *_: stop.set())
        _announce(arguments, "ready", f"Ready, for {steward.home.root}. Ctrl-C stops it.")
        while not stop.wait(REVIVE_SECONDS):
            with suppress(StewardError, OSError):  # `status` shows that it is down
                connection.revive()


def _start_worker(
    arguments: Namespace, steward: Steward, stack: ExitStack, connection: RedisConnection
) -> None:
    with output.progress("Reading sessions") as update:
        steward.catalog.refresh(progress=update)
    observe.observe(steward)
    stack.enter_context(parts.working(steward, connection))
    settings = steward.settings
    on = f"Auto-archive is on: {settings.max_sessions} sessions a workspace. Open ones are never archived."
    _announce(
        arguments,
        "auto_archive",
        on if settings.auto_archive else "Auto-archive is off; --auto-archive turns it on.",
    )


def _install_bridge(arguments: Namespace, steward: Steward) -> None:
    try:
        if bridge.set_installed(steward, True):
            text = f"Installed the bridge in {steward.home.patch_file}; `bridge uninstall` removes it."
        else:
            text = "The bridge is installed."
    except (Refusal, OSError) as error:
        text = f"The bridge was not installed, so changes will wait while dsh runs: {describe(error)}"
    _announce(arguments, "bridge", text)


def _announce(arguments: Namespace, event: str, text: str) -> None:
    if arguments.json:
        output.as_json({"event": event, "message": text})
    else:
        print(output.one_line(text), flush=True)
