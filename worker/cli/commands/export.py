"""`export`."""

import os
from argparse import ArgumentParser, Namespace

from dsh_steward.worker.cli import inputs, options, selecting
from dsh_steward.worker.cli.submitting import run
from dsh_steward.worker.core.errors import UsageError
from dsh_steward.worker.requests.carrying import Export


def configure(parser: ArgumentParser) -> None:
    selecting.add_selection(options.job(parser, export))
    parser.add_argument("--out", "-o", required=True, metavar="FILE.zip", help="the bundle to write")
    parser.add_argument("--all", action="store_true", help="every conversation, as a backup")
    parser.add_argument("--overwrite", action="store_true", help="replace the file if it exists")


def export(arguments: Namespace) -> int:
    steward, out = inputs.open_home(arguments), os.path.abspath(os.path.expanduser(arguments.out))
    if arguments.all and arguments.ids:
        raise UsageError("give ids or --all, but not both")
    if arguments.all and not selecting.filters(arguments, steward):
        return run(arguments, steward, Export(out, all=True, overwrite=arguments.overwrite))
    arguments.yes |= not arguments.overwrite  # nothing is changed, so there is nothing to confirm
    if not (ids := selecting.chosen_ids(arguments, steward, "export", "Export {}?")):
        return selecting.nothing_to_do(arguments)
    return run(arguments, steward, Export(out, ids, overwrite=arguments.overwrite))
