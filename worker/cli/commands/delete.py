"""`delete`."""

from argparse import ArgumentParser, Namespace

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.cli import inputs, options, output
from dsh_steward.worker.cli.submitting import run
from dsh_steward.worker.requests.deleting import Delete
from dsh_steward.worker.steward import Steward


def configure(parser: ArgumentParser) -> None:
    options.job(parser, delete)
    options.add_yes(options.add_ids(parser))


def delete(arguments: Namespace) -> int:
    steward, ids = inputs.open_home(arguments), inputs.ids(arguments)
    inputs.confirm(
        arguments,
        f"Put {output.sessions(ids, _title_of(steward, ids))} in the trash, with any subagent children?",
    )
    return run(arguments, steward, Delete(ids, confirm=True))


def _title_of(steward: Steward, ids: list[str]) -> str | None:
    """So that the user can see what a prefix stands for."""
    from dsh_steward.worker.queries import naming

    found = naming.sessions_named(steward.catalog, ids)[ids[0]] if len(ids) == 1 else None
    return f"{found.id} ({found.title or 'untitled'})" if isinstance(found, Session) else None
