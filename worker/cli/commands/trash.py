"""`trash`."""

from argparse import ArgumentParser, Namespace

from dsh_steward.worker.cli import inputs, options, output
from dsh_steward.worker.cli.submitting import run
from dsh_steward.worker.requests.deleting import EmptyTrash, RestoreTrash


def configure(parser: ArgumentParser) -> None:
    options.plain(parser, list_trash)
    actions = options.Subcommands(parser)
    options.plain(actions.add("list", "list what is in the trash"), list_trash)
    options.add_ids(
        options.job(actions.add("restore", "put deleted sessions back, still archived"), restore_trash)
    )
    empty = options.add_yes(options.job(actions.add("empty", "erase deleted sessions for good"), empty_trash))
    empty.add_argument("ids", nargs="*", metavar="ID", help="only these (default: all)")


def restore_trash(arguments: Namespace) -> int:
    return run(arguments, inputs.open_home(arguments), RestoreTrash(inputs.ids(arguments)))


def empty_trash(arguments: Namespace) -> int:
    from dsh_steward.worker.queries import trash

    steward = inputs.open_home(arguments)
    # The ids are fixed now, so that nothing deleted after the question is erased by its answer.
    ids = (
        inputs.ids(arguments)
        if arguments.ids
        else list({entry.id: None for entry in trash.entries(steward.home)})
    )
    if ids:
        inputs.confirm(arguments, f"Erase {output.sessions(ids)} for good? This cannot be undone.")
    return run(arguments, steward, EmptyTrash(ids, confirm=True))


def list_trash(arguments: Namespace) -> None:
    from dsh_steward.worker.queries import trash

    entries = trash.entries(inputs.open_home(arguments).home)
    if arguments.json:
        fields = ("id", "title", "cwd", "bytes", "deleted_at")
        output.as_json([{field: getattr(entry, field) for field in fields} for entry in entries])
    elif entries:
        rows = [
            (each.id, each.title, each.cwd, output.when(each.deleted_at), output.size(each.bytes))
            for each in entries
        ]
        output.table(("ID", "TITLE", "FROM", "DELETED", "SIZE"), rows, flexible=("FROM", "TITLE"))
    else:
        output.note("The trash is empty.")
