"""`basket`."""

from argparse import ArgumentParser, Namespace

from dsh_steward.worker.cli import inputs, options, output
from dsh_steward.worker.core.errors import UsageError
from dsh_steward.worker.operations import basket
from dsh_steward.worker.operations.basket import Basket, Contents
from dsh_steward.worker.requests.writing import Pick
from dsh_steward.worker.steward import Steward

PREVIEW_CHARACTERS = 200


def configure(parser: ArgumentParser) -> None:
    options.plain(parser, show)
    actions = options.Subcommands(parser)
    for name, handler, summary in (
        ("take", take, "put messages in a basket"),
        ("untake", untake, "take them out again"),
    ):
        action = options.change(actions.add(name, summary), handler)
        action.add_argument("id", metavar="ID", help="the conversation that they are in")
        action.add_argument("seqs", nargs="+", type=options.whole_number, metavar="SEQ")
        action.add_argument(
            "--basket", metavar="NAME", help="a name, or a conversation's id (default: ID's own)"
        )
    for action in (
        options.plain(actions.add("show", "show a basket and its size, or list them all"), show),
        options.change(actions.add("drop", "empty a basket"), drop),
    ):
        action.add_argument("name", nargs="?", metavar="NAME", help="a name, or a conversation's id")
        action.add_argument("--basket", metavar="NAME", help="the same")


def take(arguments: Namespace) -> None:
    steward = inputs.open_home(arguments)
    chosen = _basket(arguments, steward, arguments.basket or arguments.id)
    _print(arguments, chosen.take([Pick(arguments.id, seq) for seq in arguments.seqs]))


def untake(arguments: Namespace) -> None:
    steward = inputs.open_home(arguments)
    chosen = _basket(arguments, steward, arguments.basket or arguments.id)
    _print(arguments, chosen.untake([Pick(arguments.id, seq) for seq in arguments.seqs]))


def drop(arguments: Namespace) -> None:
    steward = inputs.open_home(arguments)
    if not (given := arguments.name or arguments.basket):
        raise UsageError("name the basket to drop; `basket show` lists them")
    chosen = _basket(arguments, steward, given)
    if not chosen.picks():
        output.note(f"There was nothing in a basket called {chosen.name}; `basket show` lists them.")
    _print(arguments, chosen.drop())


def show(arguments: Namespace) -> None:
    steward = inputs.open_home(arguments)
    sizes = basket.sizes(steward)
    if given := getattr(arguments, "name", None) or getattr(arguments, "basket", None):
        _print(arguments, Basket.named(steward, given).contents())
    elif arguments.json:
        output.as_json([{"basket": name, "messages": count} for name, count in sizes.items()])
    else:
        output.table(("BASKET", "MESSAGES"), list(sizes.items()))


def _basket(arguments: Namespace, steward: Steward, given: str) -> Basket:
    return Basket.named(
        steward, given, is_conversation=given == getattr(arguments, "id", None), dry_run=arguments.dry_run
    )


def _print(arguments: Namespace, contents: Contents) -> None:
    rows = [
        (session.id, message.seq, message.role, message.text[:PREVIEW_CHARACTERS])
        for session, message in contents.readable.values()
    ]
    left_out = [
        {"id": pick.session, "seq": pick.seq, "problem": why} for pick, why in contents.left_out.items()
    ]
    if arguments.json:
        messages = [dict(zip(("id", "seq", "role", "text"), row, strict=True)) for row in rows]
        size = {"tokens": contents.tokens, "budget": contents.budget}
        output.as_json({"basket": contents.name, "messages": messages, "left_out": left_out} | size)
        return
    if rows:
        output.table(("FROM", "SEQ", "ROLE", "TEXT"), rows, flexible=("TEXT",))
    verb = "would hold" if arguments.dry_run else "holds"
    output.say(
        f"The basket {contents.name} {verb} {len(rows)}, about {contents.tokens} of {contents.budget} tokens."
    )
    for warning in contents.warnings():
        output.note(warning)
