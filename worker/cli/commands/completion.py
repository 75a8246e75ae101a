"""`completion`."""

from argparse import ArgumentParser, Namespace

from dsh_steward.worker.cli import options
from dsh_steward.worker.cli.parser import build

_PATHS = {"DIR": "DIRECTORY", "W": "DIRECTORY", "FILE": "FILE", "FILE.zip": "FILE"}  # by metavar


def configure(parser: ArgumentParser) -> None:
    options.plain(parser, completion).add_argument("shell", choices=("bash", "zsh"))


def completion(arguments: Namespace) -> None:
    import shtab

    parser = build(whole=True)
    _mark_paths(parser, {metavar: getattr(shtab, kind) for metavar, kind in _PATHS.items()})
    print(shtab.complete(parser, arguments.shell))


def _mark_paths(parser: ArgumentParser, completers: dict[str, object]) -> None:
    """Here and not beside each option, so that no other command has to import shtab."""
    for action in parser._actions:
        if action.metavar in completers:
            vars(action)["complete"] = completers[str(action.metavar)]
        for command in action.choices.values() if isinstance(action.choices, dict) else ():
            _mark_paths(command, completers)
