"""The list of commands. Only the one that is used is imported, so `--help` is instant."""

import argparse
import importlib
import keyword
from typing import Any

from dsh_steward.worker.cli import options

DESCRIPTION = "Looks after the stored conversations of DeepSeek Harness (dsh), also while it is running."
EPILOG = """\
An ID may be any unique prefix, with or without "session-". A command that changes something runs as
a job and waits for it. Exit status: 0 done, 1 refused or failed, 2 bad usage, 3 still waiting.

No dsh at hand? Try: dsh-steward demo"""

COMMANDS = {
    "run": "watch the home, run jobs and serve the panel",
    "worker": "run jobs only",
    "watch": "watch the home only",
    "demo": "see auto-archiving at work in a scratch home; needs no dsh",
    "panel": "open the web panel",
    "list": "list sessions, the most recently active first",
    "show": "print a session's messages with their seq",
    "search": "find a conversation by what was said in it, archived ones too",
    "open": "show a conversation in dsh",
    "sweep": "archive what is over the limits, once",
    "archive": "hide sessions from dsh's sidebar",
    "restore": "bring archived sessions back",
    "move": "move sessions, or a whole project, to another workspace",
    "delete": "put archived sessions in the trash",
    "trash": "list, restore or empty the trash",
    "usage": "show what the home holds, and what could be freed",
    "undo": "reverse a job",
    "new": "create a conversation",
    "rename": "give a conversation a title",
    "relocate": "carry messages into another conversation",
    "basket": "collect messages to relocate",
    "export": "write conversations to a ZIP file, to back up or to carry",
    "import": "read conversations from a ZIP file",
    "project": "carry a project's sessions in its git repository",
    "status": "show how the services are doing; exits 1 if one is down",
    "jobs": "list, show, cancel or retry jobs",
    "audit": "print the record of every change, refusal and failure",
    "doctor": "find what is wrong with the home, and mend it",
    "bridge": "add the plugin that lets changes go through a running dsh, or remove it",
    "completion": "print a script that completes commands in bash or zsh",
}


class _Command(argparse.ArgumentParser):
    """Gets its options from its module when it is first used."""

    def configure(self) -> None:
        name = self.prog.rpartition(" ")[2]
        options.add_common(self)
        module = name + "_" * keyword.iskeyword(name)
        importlib.import_module(f"{__package__}.commands.{module}").configure(self)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        self.configure()
        return super().parse_known_args(args, namespace)


def build(first_word: str = "", *, whole: bool = False) -> argparse.ArgumentParser:
    """Only the command `first_word`, if it is one. A `whole` parser has every command's options."""
    parser = argparse.ArgumentParser(
        "dsh-steward",
        description=DESCRIPTION,
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    options.add_common(parser)
    parser.add_argument("--version", dest="show_version", action="store_true", help="print the version")
    parser.set_defaults(home=None, json=False, dry_run=False, handler=None)
    commands = parser.add_subparsers(metavar="COMMAND", parser_class=_Command)
    for name in [first_word] if first_word in COMMANDS else COMMANDS:
        summary = COMMANDS[name]
        command = commands.add_parser(name, help=summary, description=options.as_sentence(summary))
        if whole:
            command.configure()
    return parser
