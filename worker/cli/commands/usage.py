"""`usage`."""

from argparse import ArgumentParser, Namespace

from dsh_steward.worker.cli import inputs, options, output

FREED_BY = {
    "leftovers": "dsh-steward usage reclaim",
    "trash": "dsh-steward trash empty --all",
    "archived": "dsh-steward delete, then trash empty",
}


def configure(parser: ArgumentParser) -> None:
    options.plain(parser, show)
    summary = "erase what earlier erasures left, and the attachments that no session names"
    options.add_yes(options.job(options.Subcommands(parser).add("reclaim", summary), reclaim))


def show(arguments: Namespace) -> None:
    from dsh_steward.worker.queries import usage

    steward, size = inputs.open_home(arguments), output.size
    with output.progress("Reading sessions") as update:
        found = usage.measure(steward, update)
    if arguments.json:
        output.as_json(found)
        return
    if found.workspaces:
        rows = [
            (
                row.title or "Ungrouped",
                row.sessions,
                *map(size, (row.bytes, row.archived, row.attachments)),
                row.path,
            )
            for row in found.workspaces
        ]
        headings = ("WORKSPACE", "SESSIONS", "LOGS", "ARCHIVED", "ATTACHMENTS", "FOLDER")
        output.table(headings, rows, flexible=("FOLDER", "WORKSPACE"))
        output.say("")
    kinds = [(kind.replace("_", " "), size(count)) for kind, count in found.kinds.items() if count]
    output.table(("KIND", "SIZE"), [*kinds, ("total", size(found.total))])
    if freeable := [(kind, size(count), FREED_BY[kind]) for kind, count in found.freeable.items() if count]:
        output.say("")
        output.table(("COULD BE FREED", "SIZE", "BY"), freeable)
    for note in found.notes:
        output.note(note)


def reclaim(arguments: Namespace) -> int:
    from dsh_steward.worker.cli.submitting import run
    from dsh_steward.worker.requests.deleting import Reclaim

    steward = inputs.open_home(arguments)
    inputs.confirm(arguments, "Erase what no session needs any longer, for good? This cannot be undone.")
    return run(arguments, steward, Reclaim(confirm=True))
