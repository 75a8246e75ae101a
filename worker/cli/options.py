"""The options that commands share."""

import argparse
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any

PLACE = "a directory, or a workspace's id or title"
TIME = "a date, an ISO 8601 time, or an age such as 90m, 12h or 7d"


Handler = Callable[[Namespace], int | None]  # returns the exit status


class Subcommands:
    def __init__(self, parser: ArgumentParser, *, required: bool = False) -> None:
        self._parsers = parser.add_subparsers(
            metavar="COMMAND", required=required, parser_class=ArgumentParser
        )

    def add(self, name: str, summary: str) -> ArgumentParser:
        return add_common(self._parsers.add_parser(name, help=summary, description=as_sentence(summary)))


def as_sentence(summary: str) -> str:
    return f"{summary[0].upper()}{summary[1:]}."


def plain(parser: ArgumentParser, handler: Handler) -> ArgumentParser:
    parser.set_defaults(handler=handler)
    return parser


def change(parser: ArgumentParser, handler: Handler) -> ArgumentParser:
    parser.add_argument("--dry-run", action="store_true", help="show what would happen, and change nothing")
    return plain(parser, handler)


def job(parser: ArgumentParser, handler: Handler) -> ArgumentParser:
    change(parser, handler).add_argument(
        "--no-wait", action="store_true", help="print the job's id and return"
    )
    return add_waiting(parser)


def add_waiting(parser: ArgumentParser) -> ArgumentParser:
    parser.add_argument(
        "--close-terminals",
        action="store_true",
        help="go ahead even if that ends a session's terminal in dsh",
    )
    parser.add_argument(
        "--patience",
        type=whole_number,
        default=5,
        metavar="SECONDS",
        help="give a waiting job this long (default: 5)",
    )
    return parser


def whole_number(text: str) -> int:
    if not text.isdecimal() or len(text) > 15:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def count(text: str) -> int:
    if not whole_number(text):
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def add_common(parser: ArgumentParser) -> ArgumentParser:
    """They may stand before or after the command, so none has a default that could overwrite the other."""
    unset: Any = argparse.SUPPRESS
    parser.add_argument(
        "--home", metavar="DIR", default=unset, help="the dsh home (default: $DSH_HOME or ~/.dsh)"
    )
    parser.add_argument("--json", action="store_true", default=unset, help="print JSON")
    parser.add_argument("--redis-url", metavar="URL", default=unset, help="use this Redis, not a private one")
    return parser


def add_ids(parser: ArgumentParser) -> ArgumentParser:
    parser.add_argument(
        "ids", nargs="*", metavar="ID", help='with none or "-", they are read from standard input'
    )
    return parser


def add_yes(parser: ArgumentParser) -> ArgumentParser:
    parser.add_argument("--yes", "-y", action="store_true", help="do not ask")
    return parser


def add_limits(parser: ArgumentParser) -> ArgumentParser:
    parser.add_argument(
        "--max-sessions", metavar="N", help="sessions to keep in each workspace (default: 30)"
    )
    parser.add_argument(
        "--max-age-days", metavar="D", help="past this a session counts as expired (default: 30)"
    )
    parser.add_argument(
        "--idle-days", metavar="D", help="also archive whatever is idle this long (default: never)"
    )
    return parser


def add_switch(parser: ArgumentParser, flag: str, summary: str) -> None:
    parser.add_argument(flag, action=argparse.BooleanOptionalAction, help=summary)


def add_times(parser: ArgumentParser) -> None:
    parser.add_argument("--since", metavar="TIME", help=TIME)
    parser.add_argument("--until", metavar="TIME", help="the same; a date includes its whole day")
