"""The commands that change sessions. Each only builds its request."""

from argparse import Namespace

from worker.catalog.session import Session
from worker.cli import inputs, output
from worker.cli.submitting import run
from worker.core.errors import UsageError
from worker.operations import requests
from worker.operations.steward import Steward


def sweep(arguments: Namespace) -> int:
    steward = inputs.open_home(arguments)
    status = run(arguments, steward, requests.Sweep.under(steward.settings))
    if not arguments.json and (opened := steward.door.presence().open):
        output.note(
            f"{len(opened)} open in dsh, which keeps a session open until it exits, and so never swept."
        )
    return status


def archive(arguments: Namespace) -> int:
    return run(arguments, inputs.open_home(arguments), requests.Archive(inputs.ids(arguments)))


def restore(arguments: Namespace) -> int:
    return run(arguments, inputs.open_home(arguments), requests.Restore(inputs.ids(arguments)))


def move(arguments: Namespace) -> int:
    steward = inputs.open_home(arguments)
    target = inputs.place(steward, arguments.to)
    if arguments.source is None:
        return run(arguments, steward, requests.Move(inputs.ids(arguments), target))
    if arguments.ids:
        raise UsageError("give either ids or --from, not both")
    return run(arguments, steward, requests.MoveProject(inputs.place(steward, arguments.source), target))


def delete(arguments: Namespace) -> int:
    steward, ids = inputs.open_home(arguments), inputs.ids(arguments)
    inputs.confirm(
        arguments, f"Put {_sessions(ids, _title_of(steward, ids))} in the trash, with any subagent children?"
    )
    return run(arguments, steward, requests.Delete(ids, confirm=True))


def restore_trash(arguments: Namespace) -> int:
    return run(arguments, inputs.open_home(arguments), requests.RestoreTrash(inputs.ids(arguments)))


def empty_trash(arguments: Namespace) -> int:
    from worker.operations import trash

    steward = inputs.open_home(arguments)
    # The ids are fixed now, so that nothing deleted after the question is erased by its answer.
    ids = (
        inputs.ids(arguments)
        if arguments.ids
        else list({entry.id: None for entry in trash.entries(steward.home)})
    )
    if ids:
        inputs.confirm(arguments, f"Erase {_sessions(ids)} for good? This cannot be undone.")
    return run(arguments, steward, requests.EmptyTrash(ids, confirm=True))


def undo(arguments: Namespace) -> int:
    return run(arguments, inputs.open_home(arguments), requests.Undo(arguments.job))


def new(arguments: Namespace) -> int:
    steward = inputs.open_home(arguments)
    directory = inputs.place(steward, arguments.directory)
    return run(arguments, steward, requests.New(directory, arguments.title, arguments.preset))


def rename(arguments: Namespace) -> int:
    return run(arguments, inputs.open_home(arguments), requests.Rename(arguments.id, arguments.title))


def _title_of(steward: Steward, ids: list[str]) -> str | None:
    """So that the user can see what a prefix stands for."""
    from worker.operations import naming

    found = naming.sessions_named(steward.catalog, ids)[ids[0]] if len(ids) == 1 else None
    return f"{found.id} ({found.title or 'untitled'})" if isinstance(found, Session) else None


def _sessions(ids: list[str], described: str | None = None) -> str:
    return output.one_line(described or ids[0]) if len(ids) == 1 else f"{len(ids)} sessions"
