"""`list`."""

import os
import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from dsh_steward.worker.catalog.scan import Depth
from dsh_steward.worker.cli import inputs, options, output

if TYPE_CHECKING:
    from dsh_steward.worker.queries.listing import Listing, Row


def configure(parser: ArgumentParser) -> None:
    options.plain(parser, list_sessions)
    parser.add_argument("--all", "-a", action="store_true", help="include archived ones")
    parser.add_argument("--workspace", "-w", metavar="W", help=f'{options.PLACE}, or "ungrouped"')
    parser.add_argument("--query", "-q", metavar="Q", help="text in the title, id, path or workspace's title")
    parser.add_argument("--ids", action="store_true", help="print only ids, to pipe into another command")
    parser.add_argument("--state", choices=("archived", "running", "open", "closed"))


def list_sessions(arguments: Namespace) -> None:
    from dsh_steward.worker.queries.listing import Listing

    steward = inputs.open_current(arguments, Depth.EVERYTHING)
    listing = Listing(steward)
    rows = everything = listing.rows()
    if arguments.workspace:
        rows = listing.in_workspace(rows, inputs.place(steward, arguments.workspace))
    if arguments.query:
        rows = listing.matching(rows, arguments.query)
    hidden = 0
    if arguments.state:
        rows = [row for row in rows if row.state == arguments.state]
    elif not arguments.all:
        visible = [row for row in rows if row.state != "archived"]
        rows, hidden = visible, len(rows) - len(visible)
    if arguments.json:
        output.as_json(rows)
    elif arguments.ids:
        sys.stdout.writelines(output.one_line(row.id) + "\n" for row in rows)
    else:
        print_sessions(listing, rows, everything)
        if hidden:
            output.note(f"{hidden} archived, which --all shows.")
    if listing.registry_problem:
        output.note(f"Workspaces and archiving are not shown: {listing.registry_problem}")


def print_sessions(listing: "Listing", rows: "list[Row]", everything: "list[Row]") -> None:
    if not rows:
        output.note("No sessions.")
        return
    shorts = output.short_ids([row.id for row in rows], [row.id for row in everything])
    output.table(
        ("ID", "TITLE", "WORKSPACE", "KIND", "STATE", "ACTIVE", "MSGS", "SIZE"),
        [
            (
                short,
                row.title,
                listing.workspace_title(row) or f"({os.path.basename(row.cwd or '') or 'none'})",
                "damaged" if row.problem else row.kind + ", carried" * row.carried,
                row.state,
                output.when(row.last_active),
                row.messages,
                output.size(row.bytes),
            )
            for short, row in zip(shorts, rows, strict=True)
        ],
        flexible=("WORKSPACE", "TITLE"),
    )
    for short, row in zip(shorts, rows, strict=True):
        if row.problem:
            output.say(f"{short}: {row.problem}")
