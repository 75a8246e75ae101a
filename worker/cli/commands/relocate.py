"""`relocate`."""

from argparse import ArgumentParser, Namespace

from dsh_steward.worker.cli import inputs, options, output
from dsh_steward.worker.cli.submitting import run
from dsh_steward.worker.core.errors import UsageError
from dsh_steward.worker.operations import basket
from dsh_steward.worker.operations.basket import Basket
from dsh_steward.worker.requests.writing import Pick, Relocate


def configure(parser: ArgumentParser) -> None:
    options.job(parser, relocate)
    parser.add_argument(
        "id", nargs="?", metavar="ID", help="the source; without --seq, its basket is carried"
    )
    parser.add_argument(
        "--seq", nargs="+", action="extend", type=options.whole_number, metavar="N", help="see `show`"
    )
    parser.add_argument("--basket", metavar="NAME", help="carry this basket")
    parser.add_argument("--title", help="the target's title")
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument("--to", metavar="DIR", help=f"make a new conversation in {options.PLACE}")
    target.add_argument("--into", metavar="ID", help="add to this conversation")


def relocate(arguments: Namespace) -> int:
    steward, name = inputs.open_home(arguments), None
    if arguments.seq and arguments.id and not arguments.basket:
        picks = basket.with_added([], [Pick(arguments.id, seq) for seq in arguments.seq])
    elif not arguments.seq and bool(arguments.basket) != bool(arguments.id):
        chosen = Basket.named(steward, arguments.basket or arguments.id, is_conversation=bool(arguments.id))
        contents = chosen.ready_to_carry()
        name, picks = chosen.name, list(contents.readable)
        for warning in contents.warnings():
            output.note(warning)
    else:
        raise UsageError("give ID --seq N…, or ID alone for its basket, or --basket NAME")
    to = None if arguments.to is None else inputs.place(steward, arguments.to)
    language, budget = steward.settings.language, steward.settings.max_inject_tokens
    return run(
        arguments, steward, Relocate(picks, to, arguments.into, arguments.title, name, language, budget)
    )
