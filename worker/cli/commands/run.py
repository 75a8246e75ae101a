"""`run`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import suppress

from dsh_steward.worker.cli import inputs, options, serving
from dsh_steward.worker.core import flock
from dsh_steward.worker.core.errors import Refusal, StewardError, describe
from dsh_steward.worker.host import install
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
    from dsh_steward.worker.web import server

    steward = inputs.open_home(arguments)
    offer_tools = _tool_offer(steward)
    with flock.claiming(steward.home.run / "run.claim") as mine:
        if not mine:
            raise StewardError(
                "`run` is already going for this home; `dsh-steward worker` adds a worker to it"
            )
        with serving.until_stopped(arguments, steward, offer_tools) as (stack, connection):
            if not arguments.no_bridge:
                _install_bridge(arguments, steward)
            stack.enter_context(components.watching(steward, connection))
            serving.start_worker(arguments, steward, stack, connection)
            offer_tools()
            stack.enter_context(server.serving(steward))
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


def _tool_offer(steward: Steward) -> Callable[[], None]:
    """Keeps dsh's model tools as the setting says."""
    from dsh_steward.worker.web import tools

    offered: bool | None = None

    def keep_current() -> None:
        nonlocal offered
        if offered != (wanted := steward.settings.model_tools) and install.is_installed(steward.home):
            with suppress(StewardError, OSError):  # the next round tries again
                install.offer_tools(steward.home, tools.definitions() if wanted else [])
                for running in steward.host.bridges():
                    running.reload_tools()
                offered = wanted

    return keep_current
