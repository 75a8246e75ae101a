"""`move`."""

from argparse import ArgumentParser, Namespace

from dsh_steward.worker.cli import inputs, options, selecting
from dsh_steward.worker.cli.submitting import run
from dsh_steward.worker.core.errors import UsageError
from dsh_steward.worker.requests.moving import Move, MoveProject


def configure(parser: ArgumentParser) -> None:
    selecting.add_selection(options.job(parser, move))
    parser.add_argument("--to", required=True, metavar="DIR", help=options.PLACE)
    parser.add_argument(
        "--from",
        dest="source",
        metavar="DIR",
        help="move this project with its subfolders; it need not exist any more",
    )


def move(arguments: Namespace) -> int:
    steward = inputs.open_home(arguments)
    target = inputs.target_place(steward, arguments.to)
    if arguments.source is None:
        ids = selecting.chosen_ids(arguments, steward, "move", f"Move {{}} to {target}?")
        return run(arguments, steward, Move(ids, target)) if ids else selecting.nothing_to_do(arguments)
    if arguments.ids or selecting.filters(arguments, steward):
        raise UsageError(
            "--from takes a whole project, so give it no ids or filters; --workspace takes a part"
        )
    return run(arguments, steward, MoveProject(inputs.place(steward, arguments.source), target))
