"""`run`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from dsh_steward.worker.cli import inputs, options, serving
from dsh_steward.worker.core import flock
from dsh_steward.worker.core.errors import Refusal, StewardError, describe
from dsh_steward.worker.operations import bridge
from dsh_steward.worker.service import components
from dsh_steward.worker.steward import Steward


def configure(parser: ArgumentParser) -> None:
    options.plain(parser, run)
    serving.add_worker_options(parser)
    options.add_switch(parser, "--model-tools", "offer the session tools to dsh's model (default: off)")
    parser.add_argument("--panel-port", metavar="PORT", help="the panel's port (default: any free one)")
    parser.add_argument("--no-bridge", action="store_true", help="do not install the bridge into dsh")


def run(arguments: Namespace) -> None:
    steward = inputs.open_home(arguments)
    with flock.claiming(steward.home.run / "run.claim") as mine:
        if not mine:
            raise StewardError(
                "`run` is already going for this home; `dsh-steward worker` adds a worker to it"
            )
        with serving.until_stopped(arguments, steward) as (stack, connection):
            if not arguments.no_bridge:
                _install_bridge(arguments, steward)
            stack.enter_context(components.watching(steward, connection))
            serving.start_worker(arguments, steward, stack, connection)
            stack.enter_context(_showing_panel(steward))
            serving.announce(arguments, "panel", "`dsh-steward panel` opens the web panel.")


def _install_bridge(arguments: Namespace, steward: Steward) -> None:
    try:
        if bridge.set_installed(steward, True):
            text = f"Installed the bridge in {steward.home.patch_file}; `bridge uninstall` removes it."
        else:
            text = "The bridge is installed."
    except (Refusal, OSError) as error:
        text = f"The bridge was not installed, so changes will wait while dsh runs: {describe(error)}"
    serving.announce(arguments, "bridge", text)


@contextmanager
def _showing_panel(steward: Steward) -> Iterator[None]:
    from dsh_steward.worker.host import install
    from dsh_steward.worker.web import server, tools

    if install.is_installed(steward.home):
        install.offer_tools(steward.home, tools.definitions() if steward.settings.model_tools else [])
        for running in steward.host.bridges():
            with suppress(StewardError):  # it reads them at its next start
                running.reload_tools()
    with server.serving(steward):
        yield
