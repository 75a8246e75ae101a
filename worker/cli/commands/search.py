"""`search`."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from dsh_steward.worker.catalog.scan import Depth
from dsh_steward.worker.cli import inputs, options, output

if TYPE_CHECKING:
    pass


def configure(parser: ArgumentParser) -> None:
    options.plain(parser, search)
    parser.add_argument("text", metavar="TEXT", help="found as typed, whatever its case")
    parser.add_argument("--workspace", "-w", metavar="W", help=options.PLACE)
    parser.add_argument("--role", choices=("user", "assistant", "context", "tool"))
    parser.add_argument(
        "--limit", type=options.count, default=50, metavar="N", help="the newest N matches (default: 50)"
    )
    options.add_times(parser)


def search(arguments: Namespace) -> None:
    from dsh_steward.worker.catalog.search import Filters

    since, until = inputs.moment(arguments.since), inputs.moment(arguments.until, is_end=True)
    steward, ids = inputs.open_current(arguments, Depth.READABLE), None
    if arguments.workspace:
        from dsh_steward.worker.queries.listing import Listing

        listing = Listing(steward)
        ids = [
            row.id for row in listing.in_workspace(listing.rows(), inputs.place(steward, arguments.workspace))
        ]
    with output.progress("Indexing messages") as update:
        steward.search.catch_up(update)
    hits = steward.search.find(
        arguments.text, Filters(ids, arguments.role, since, until), arguments.limit + 1
    )
    shown = hits[: arguments.limit]
    if arguments.json:
        output.as_json(shown)
    elif shown:
        shorts = output.short_ids([hit.id for hit in shown], steward.catalog.ids())
        rows = [
            (short, hit.seq, hit.role, output.when(hit.time), hit.title, hit.snippet)
            for short, hit in zip(shorts, shown, strict=True)
        ]
        output.table(("ID", "SEQ", "ROLE", "TIME", "TITLE", "TEXT"), rows, flexible=("TITLE", "TEXT"))
    else:
        output.note("No message holds that text.")
    if len(hits) > len(shown):
        output.note(f"These are the newest {len(shown)}; --limit shows more.")
