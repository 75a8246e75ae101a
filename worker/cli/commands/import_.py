"""`import`."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from dsh_steward.worker.cli import inputs, options
from dsh_steward.worker.cli.submitting import run
from dsh_steward.worker.dsh.paths import is_windows_path
from dsh_steward.worker.requests.carrying import Import


def configure(parser: ArgumentParser) -> None:
    options.job(parser, import_).add_argument(
        "file", metavar="FILE", help="a bundle, or a ZIP that dsh exported"
    )
    place = parser.add_mutually_exclusive_group()
    place.add_argument("--to", metavar="DIR", help=f"put every new conversation in {options.PLACE}")
    place.add_argument(
        "--map",
        action="extend",
        nargs="+",
        type=_mapping,
        default=[],
        metavar="OLD=NEW",
        help="what lay in or under OLD on the other machine lies in NEW here",
    )
    parser.add_argument(
        "--trust",
        action="store_true",
        help="it is your own: keep wider permissions than this home's default, and take in damaged sessions",
    )


def _mapping(text: str) -> tuple[str, str]:
    old, _, new = text.partition("=")
    if not new or not (os.path.isabs(old := os.path.expanduser(old)) or is_windows_path(old)):
        raise ArgumentTypeError(
            f"{text!r} is not OLD=NEW with an absolute path as OLD; "
            "give FILE before --map, and a Windows path in single quotes"
        )
    return old, new


def import_(arguments: Namespace) -> int:
    steward = inputs.open_home(arguments)
    request = Import(
        os.path.abspath(os.path.expanduser(arguments.file)),
        None if arguments.to is None else inputs.place(steward, arguments.to),
        {old: inputs.place(steward, new) for old, new in arguments.map},
        arguments.trust,
    )
    return run(arguments, steward, request)
