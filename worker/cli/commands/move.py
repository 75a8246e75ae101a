"""`move`."""

from argparse import ArgumentParser, Namespace

from dsh_steward.worker.cli import inputs, options
from dsh_steward.worker.cli.submitting import run
from dsh_steward.worker.core.errors import UsageError
from dsh_steward.worker.requests.moving import Move, MoveProject


def configure(parser: ArgumentParser) -> None:
    options.job(parser, move)
    options.add_ids(parser)
    parser.add_argument("--to", required=True, metavar="DIR", help=options.PLACE)
    parser.add_argument(
        "--from", dest="source", metavar="DIR", help="move this project, which need not exist any more"
    )


def move(arguments: Namespace) -> int:
    steward = inputs.open_home(arguments)
    target = inputs.place(steward, arguments.to)
    if arguments.source is None:
        return run(arguments, steward, Move(inputs.ids(arguments), target))
    if arguments.ids:
        raise UsageError("give either ids or --from, not both")
    return run(arguments, steward, MoveProject(inputs.place(steward, arguments.source), target))
