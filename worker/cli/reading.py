"""`list`, `show` and `search`."""

import gc
import os
import sys
from argparse import Namespace
from collections.abc import Iterable
from typing import TYPE_CHECKING

from worker.catalog.scan import Depth
from worker.cli import inputs, output
from worker.operations.steward import Steward

if TYPE_CHECKING:
    from worker.dsh.messages import Message
    from worker.operations.listing import Listing, Row


def _current(arguments: Namespace, depth: Depth) -> Steward:
    gc.disable()  # a short process that makes many small objects and no cycles
    steward = inputs.open_home(arguments)
    with output.progress("Reading sessions") as update:
        steward.catalog.refresh(depth, update)
    return steward


def list_sessions(arguments: Namespace) -> None:
    from worker.operations.listing import Listing

    steward = _current(arguments, Depth.EVERYTHING)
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


def show(arguments: Namespace) -> None:
    from worker.operations import naming, transcript

    steward = inputs.open_home(arguments)
    session = naming.session_named(steward.catalog, arguments.id)
    found = transcript.read(steward.home, session, arguments.first, arguments.final, arguments.last)
    if arguments.json:
        _print_array(found)
        return
    if arguments.markdown:
        output.say(f"# {session.title or session.id}")
    message = None
    for message in found:
        heading = f"{message.role} · seq {message.seq} · {output.when(message.time)}"
        print(f"\n## {heading}\n" if arguments.markdown else f"── {heading}")
        print(output.safe(message.text), end="\n" if arguments.markdown else "\n\n")
    if message is None:
        output.note(
            "No messages."
            if not (arguments.first or arguments.final)
            else "No message has a seq in that range."
        )


def _print_array(messages: "Iterable[Message]") -> None:
    """One at a time, since a log may not fit in memory. It is closed even if reading meets damage."""
    write = sys.stdout.buffer.write
    write(b"[")
    try:
        for index, message in enumerate(messages):
            write(b",\n" * bool(index) + output.encode(message))
    finally:
        write(b"]\n")


def search(arguments: Namespace) -> None:
    from worker.catalog.search import Filters

    since, until = inputs.moment(arguments.since), inputs.moment(arguments.until, is_end=True)
    steward, ids = _current(arguments, Depth.READABLE), None
    if arguments.workspace:
        from worker.operations.listing import Listing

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
