"""The filters as options, and choosing sessions by them or by id."""

import os
import select
import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING, get_args

from dsh_steward.worker.catalog.session import Kind
from dsh_steward.worker.cli import inputs, options, output
from dsh_steward.worker.core.errors import UsageError
from dsh_steward.worker.queries.filters import Filters, WantedState
from dsh_steward.worker.steward import Steward

if TYPE_CHECKING:
    from dsh_steward.worker.queries.listing import Listing, Row

PREVIEW_ROWS = 40
PIPE_WAIT_SECONDS = 2


def add_filters(parser: ArgumentParser) -> ArgumentParser:
    add = parser.add_argument_group("filters", "A session must meet all that are given.").add_argument
    add("--workspace", "-w", metavar="W", help=f'{options.PLACE}, or "ungrouped"')
    add("--query", "-q", metavar="Q", help="text in the title, id, path or workspace's title")
    add("--state", choices=get_args(WantedState), help="active is any state but archived")
    add("--kind", choices=get_args(Kind))
    add("--idle", metavar="AGE", help="not prompted for this long, such as 12h or 60d")
    add("--larger", metavar="SIZE", help="with a log over this size, such as 500KB or 10MB")
    add("--pinned", action=BooleanOptionalAction, help="pinned in dsh, or not")
    add("--damaged", action=BooleanOptionalAction, help="listed with a problem, or not")
    return parser


def add_selection(parser: ArgumentParser) -> ArgumentParser:
    """The options that `chosen_ids` reads."""
    return add_filters(options.add_yes(options.add_ids(parser)))


def filters(arguments: Namespace, steward: Steward) -> Filters:
    given = {name: getattr(arguments, name) for name in Filters.__struct_fields__}
    if given["workspace"]:
        given["workspace"] = inputs.place(steward, given["workspace"])
    return Filters(**given)


def chosen_ids(arguments: Namespace, steward: Steward, kind: str, question: str) -> list[str]:
    """The ids given, or those that the filters choose for this kind of request.

    A choice by filters is shown and must be confirmed. `question` has "{}" where the sessions are named.
    """
    if not (wanted := filters(arguments, steward)):
        return inputs.ids(arguments)
    from dsh_steward.worker.queries import selection

    if not arguments.ids and (arguments.yes or arguments.dry_run) and inputs.is_piped():
        _refuse_pipe(if_empty_too=not arguments.dry_run and kind != "export")
    chosen = selection.for_change(steward, kind, wanted, inputs.ids(arguments) if arguments.ids else None)
    is_asked = bool(chosen.rows) and not arguments.yes and not arguments.dry_run
    if is_asked:
        table = sessions_table(chosen.listing, chosen.rows[:PREVIEW_ROWS], steward.catalog.ids())
        print(table, end="", file=sys.stderr)
        if len(chosen.rows) > PREVIEW_ROWS:
            output.note(f"… and {len(chosen.rows) - PREVIEW_ROWS} more, which --dry-run lists.")
    for reason, count in chosen.left_out.items():
        output.note(f"Left out, {count}: {reason}")
    if is_asked:
        count = len(chosen.ids)
        inputs.confirm(arguments, question.replace("{}", f"{count} session{'s' * (count > 1)}", 1))
    return chosen.ids


def _refuse_pipe(*, if_empty_too: bool) -> None:
    """Whoever pipes ids in means those alone, while filters with no "-" choose from the whole home.

    An empty pipe may be a search that found nothing, so only what changes no session may pass over it.
    """
    if if_empty_too or (
        select.select([sys.stdin], [], [], PIPE_WAIT_SECONDS)[0] and sys.stdin.buffer.read(1)
    ):
        raise UsageError(
            'add "-" to filter the ids that are piped in, or "</dev/null" to filter all sessions'
        )


def nothing_to_do(arguments: Namespace) -> int:
    """An empty selection is a success, and needs no job."""
    if arguments.json:
        output.as_json({"job": None, "results": []})
    else:
        output.note("No session was chosen, so there is nothing to do.")
    return 0


def sessions_table(listing: "Listing", rows: "Sequence[Row]", all_ids: Sequence[str]) -> str:
    shorts = output.short_ids([row.id for row in rows], all_ids)
    table = output.tabulate(
        ("ID", "TITLE", "WORKSPACE", "KIND", "STATE", "ACTIVE", "MSGS", "SIZE"),
        [
            (
                short,
                row.title,
                listing.workspace_title(row) or f"({os.path.basename(row.cwd or '') or 'none'})",
                "damaged" if row.problem else row.kind + ", carried" * row.carried,
                row.state + ", pinned" * row.pinned,
                output.when(row.last_active),
                row.messages,
                output.size(row.bytes),
            )
            for short, row in zip(shorts, rows, strict=True)
        ],
        flexible=("WORKSPACE", "TITLE"),
    )
    problems = (f"{short}: {row.problem}" for short, row in zip(shorts, rows, strict=True) if row.problem)
    return table + "".join(output.one_line(problem) + "\n" for problem in problems)
