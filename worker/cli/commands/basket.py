"""`basket`."""

from argparse import ArgumentParser, Namespace

from dsh_steward.worker.cli import inputs, options, output
from dsh_steward.worker.core.errors import Refusal, UsageError
from dsh_steward.worker.operations import basket
from dsh_steward.worker.queries import excerpts, naming
from dsh_steward.worker.requests.writing import Pick
from dsh_steward.worker.state import baskets
from dsh_steward.worker.steward import Steward

PREVIEW_CHARACTERS = 200
SHORTEST_ID_PREFIX = 4  # so that a basket can be called "a" whatever ids there are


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
    source = naming.session_named(steward.catalog, arguments.id)
    name, chosen = (
        _name(steward, arguments.basket or source.id),
        basket.checked(steward, source, arguments.seqs),
    )
    picks = list(dict.fromkeys([*baskets.picks(steward.state, name), *chosen]))
    if not arguments.dry_run:
        baskets.add(steward.state, name, chosen)
    _print(arguments, steward, name, picks)


def untake(arguments: Namespace) -> None:
    """The source is looked for among the picks, since it may have been deleted."""
    steward = inputs.open_home(arguments)
    name = chosen_name(arguments, steward)
    picks = baskets.picks(steward.state, name)
    sources = naming.matching(arguments.id, {pick.session for pick in picks})
    leaving = [pick for pick in picks if [pick.session] == sources and pick.seq in arguments.seqs]
    if missing := sorted(set(arguments.seqs) - {pick.seq for pick in leaving}):
        raise Refusal(f"seq {missing[0]} of {arguments.id} is not in the basket {name}")
    if not arguments.dry_run:
        baskets.remove(steward.state, name, leaving)
    _print(arguments, steward, name, [pick for pick in picks if pick not in leaving])


def drop(arguments: Namespace) -> None:
    steward = inputs.open_home(arguments)
    if not (given := arguments.name or arguments.basket):
        raise UsageError("name the basket to drop; `basket show` lists them")
    name = _name(steward, given)
    if not (picks := baskets.picks(steward.state, name)):
        output.note(f"There was nothing in a basket called {name}; `basket show` lists them.")
    if not arguments.dry_run:
        baskets.remove(steward.state, name, picks)
    _print(arguments, steward, name, [])


def show(arguments: Namespace) -> None:
    steward = inputs.open_home(arguments)
    if given := getattr(arguments, "name", None) or getattr(arguments, "basket", None):
        name = _name(steward, given)
        _print(arguments, steward, name, baskets.picks(steward.state, name))
    elif arguments.json:
        output.as_json(
            [{"basket": name, "messages": count} for name, count in baskets.sizes(steward.state).items()]
        )
    else:
        output.table(("BASKET", "MESSAGES"), list(baskets.sizes(steward.state).items()))


def chosen_name(arguments: Namespace, steward: Steward) -> str:
    return (
        _name(steward, arguments.basket)
        if arguments.basket
        else naming.as_ids(steward.catalog, [arguments.id])[0]
    )


def _name(steward: Steward, given: str) -> str:
    """A name that no basket has, and that begins one session's id, means that conversation's basket."""
    if given in baskets.sizes(steward.state) or len(given) < SHORTEST_ID_PREFIX:
        return given
    return naming.as_ids(steward.catalog, [given])[0]


def _print(arguments: Namespace, steward: Steward, name: str, picks: list[Pick]) -> None:
    chosen = excerpts.gather(steward, picks)
    tokens, budget = excerpts.estimate_block(steward, chosen), steward.settings.max_inject_tokens
    rows = [
        (session.id, message.seq, message.role, message.text[:PREVIEW_CHARACTERS])
        for session, message in chosen
    ]
    if arguments.json:
        messages = [dict(zip(("id", "seq", "role", "text"), row, strict=True)) for row in rows]
        output.as_json({"basket": name, "messages": messages, "tokens": tokens, "budget": budget})
        return
    if rows:
        output.table(("FROM", "SEQ", "ROLE", "TEXT"), rows, flexible=("TEXT",))
    verb = "would hold" if arguments.dry_run else "holds"
    output.say(f"The basket {name} {verb} {len(rows)}, about {tokens} of {budget} tokens.")
