"""`list`."""

import sys
from argparse import ArgumentParser, Namespace
from typing import get_args

from dsh_steward.worker.catalog.scan import Depth
from dsh_steward.worker.cli import inputs, options, output, selecting
from dsh_steward.worker.queries.filters import SortKey
from dsh_steward.worker.queries.listing import Listing, Row, sort_rows


def configure(parser: ArgumentParser) -> None:
    options.plain(parser, list_sessions)
    parser.add_argument("--all", "-a", action="store_true", help="include archived ones")
    parser.add_argument("--ids", action="store_true", help="print only ids, to pipe into another command")
    parser.add_argument(
        "--sort",
        choices=get_args(SortKey),
        default="last_active",
        help="the newest or largest first, and titles from A (default: last_active)",
    )
    parser.add_argument("--reverse", "-r", action="store_true", help="in the opposite order")
    parser.add_argument("--limit", "-n", type=options.count, metavar="N", help="only the first N")
    selecting.add_filters(parser)


def list_sessions(arguments: Namespace) -> None:
    steward = inputs.open_current(arguments, Depth.EVERYTHING)
    listing = Listing(steward)
    everything = listing.rows()
    rows = matching = listing.select(selecting.filters(arguments, steward), everything)
    if not (arguments.all or arguments.state):
        rows = [row for row in rows if row.state != "archived"]
    ascending = (arguments.sort == "title") != arguments.reverse
    shown = sort_rows(rows, arguments.sort, ascending=ascending)[: arguments.limit]
    if arguments.json:
        output.as_json(shown)
    elif arguments.ids:
        output.ids(row.id for row in shown)
    else:
        print_sessions(listing, shown, everything)
        if len(rows) > len(shown):
            output.note(f"{len(rows) - len(shown)} more, past the limit.")
        if len(matching) > len(rows):
            output.note(f"{len(matching) - len(rows)} archived, which --all shows.")
    if listing.registry_problem:
        output.note(f"Workspaces and archiving are not shown: {listing.registry_problem}")


def print_sessions(listing: Listing, rows: list[Row], everything: list[Row]) -> None:
    if rows:
        sys.stdout.write(selecting.sessions_table(listing, rows, [row.id for row in everything]))
    else:
        output.note("No sessions.")
