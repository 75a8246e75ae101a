"""`bridge`."""

from argparse import ArgumentParser, Namespace

from dsh_steward.worker.cli import inputs, options, output


def configure(parser: ArgumentParser) -> None:
    actions = options.Subcommands(parser, required=True)
    options.change(actions.add("install", "add the bridge to cordis.patch.yml"), install_bridge)
    options.change(actions.add("uninstall", "remove it"), uninstall_bridge)


def install_bridge(arguments: Namespace) -> None:
    _set_bridge(arguments, True, "added to", "is already in")


def uninstall_bridge(arguments: Namespace) -> None:
    _set_bridge(arguments, False, "removed from", "is not in")


def _set_bridge(arguments: Namespace, wanted: bool, done: str, unchanged: str) -> None:
    from dsh_steward.worker.operations import bridge

    steward = inputs.open_home(arguments)
    changed = bridge.set_installed(steward, wanted, dry_run=arguments.dry_run)
    if arguments.json:
        output.as_json({"changed": changed})
    else:
        words = f"{'would be' if arguments.dry_run else 'was'} {done}" if changed else unchanged
        output.say(f"The bridge {words} {steward.home.patch_file}.")
