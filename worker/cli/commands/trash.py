"""`trash`."""

import sys
from argparse import ArgumentParser, Namespace

from dsh_steward.worker.cli import inputs, options, output, selecting
from dsh_steward.worker.cli.submitting import run
from dsh_steward.worker.core.errors import UsageError
from dsh_steward.worker.requests.deleting import EmptyTrash, RestoreTrash


def configure(parser: ArgumentParser) -> None:
    options.plain(parser, list_trash)
    actions = options.Subcommands(parser)
    options.plain(actions.add("list", "list what is in the trash"), list_trash)
    options.add_ids(
        options.job(actions.add("restore", "put deleted sessions back, still archived"), restore_trash)
    )
    empty = options.add_yes(options.job(actions.add("empty", "erase deleted sessions for good"), empty_trash))
    options.add_ids(empty).add_argument("--all", action="store_true", help="everything in the trash")


def restore_trash(arguments: Namespace) -> int:
    steward, ids = inputs.open_home(arguments), inputs.ids(arguments)
    return run(arguments, steward, RestoreTrash(ids)) if ids else selecting.nothing_to_do(arguments)


def empty_trash(arguments: Namespace) -> int:
    from dsh_steward.worker.queries import naming, trash

    if arguments.all and arguments.ids:
        raise UsageError("give either ids or --all, not both")
    if not (arguments.all or arguments.ids) and sys.stdin.isatty():
        raise UsageError("give at least one ID, or --all to erase everything in the trash")
    steward = inputs.open_home(arguments)
    titles = {entry.id: entry.title for entry in reversed(trash.entries(steward.home))}
    if arguments.all:
        _note_unreadable(trash.unreadable(steward.home))
    # The ids are fixed now, so that nothing deleted after the question is erased by its answer.
    if not (ids := list(titles) if arguments.all else inputs.ids(arguments)):
        if not arguments.all:
            output.note("To erase everything in the trash, add --all.")
        return selecting.nothing_to_do(arguments)
    meant = naming.matching(ids[0], titles)
    described = f"{meant[0]} ({titles[meant[0]] or 'untitled'})" if len(meant) == 1 else None
    inputs.confirm(arguments, f"Erase {output.sessions(ids, described)} for good? This cannot be undone.")
    return run(arguments, steward, EmptyTrash(ids, confirm=True))


def list_trash(arguments: Namespace) -> None:
    from dsh_steward.worker.queries import trash

    home = inputs.open_home(arguments).home
    entries, unreadable = trash.entries(home), trash.unreadable(home)
    if arguments.json:
        fields = ("id", "title", "cwd", "bytes", "deleted_at")
        output.as_json([{field: getattr(entry, field) for field in fields} for entry in entries])
    elif entries:
        rows = [
            (each.id, each.title, each.cwd, output.when(each.deleted_at), output.size(each.bytes))
            for each in entries
        ]
        output.table(("ID", "TITLE", "FROM", "DELETED", "SIZE"), rows, flexible=("FROM", "TITLE"))
    elif not unreadable:
        output.note("The trash is empty.")
    _note_unreadable(unreadable)


def _note_unreadable(unreadable: dict[str, str]) -> None:
    for folder, problem in unreadable.items():
        output.note(f"{folder} {problem}, so it is left as it is.")
