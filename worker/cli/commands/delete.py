"""`delete`."""

from argparse import ArgumentParser, Namespace

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.cli import inputs, options, output, selecting
from dsh_steward.worker.cli.submitting import run
from dsh_steward.worker.requests.deleting import Delete
from dsh_steward.worker.steward import Steward

QUESTION = "Put {} in the trash, with any subagent children?"


def configure(parser: ArgumentParser) -> None:
    selecting.add_selection(options.job(parser, delete))


def delete(arguments: Namespace) -> int:
    steward = inputs.open_home(arguments)
    if not (ids := selecting.chosen_ids(arguments, steward, "delete", QUESTION)):
        return selecting.nothing_to_do(arguments)
    if not selecting.filters(arguments, steward):  # a choice by filters is confirmed already
        inputs.confirm(arguments, QUESTION.format(output.sessions(ids, _title_of(steward, ids))))
    return run(arguments, steward, Delete(ids, confirm=True))


def _title_of(steward: Steward, ids: list[str]) -> str | None:
    """So that the user can see what a prefix stands for."""
    from dsh_steward.worker.queries import naming

    found = naming.sessions_named(steward.catalog, ids)[ids[0]] if len(ids) == 1 else None
    return f"{found.id} ({found.title or 'untitled'})" if isinstance(found, Session) else None
