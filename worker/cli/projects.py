"""`project`."""

import os
from argparse import Namespace
from pathlib import Path

from worker.cli import exits, inputs, output
from worker.cli.submitting import run
from worker.operations import requests


def add(arguments: Namespace) -> int:
    steward = inputs.open_home(arguments)
    directory = inputs.place(steward, arguments.directory)
    status = run(arguments, steward, requests.AddProject(directory))
    if status == exits.DONE:
        output.note(
            f"Whole transcripts will be put in the repository, under {directory}/.dsh-sessions: "
            "every prompt, reply and tool output of every session in this project. "
            "Anyone who can read the repository can read them."
        )
        output.note(
            "`dsh-steward run` keeps them current, or `project sync` does it once. Committing is up to you."
        )
    return status


def remove(arguments: Namespace) -> int:
    steward = inputs.open_home(arguments)
    return run(arguments, steward, requests.RemoveProject(inputs.place(steward, arguments.directory)))


def sync(arguments: Namespace) -> int:
    steward = inputs.open_home(arguments)
    directory = inputs.place(steward, arguments.directory)
    return run(arguments, steward, requests.SyncProject(directory, arguments.trust, arguments.allow_secrets))


def status(arguments: Namespace) -> None:
    from worker.operations.projects import manage

    steward, given = inputs.open_home(arguments), getattr(arguments, "directory", None)
    roots = (
        [manage.added_root(steward, inputs.place(steward, given))]
        if given
        else map(Path, manage.roots(steward))
    )
    steward.catalog.refresh()
    found = [manage.status(steward, root) for root in roots]
    if arguments.json:
        output.as_json(found)
        return
    if not found:
        output.note("No project carries its sessions. `dsh-steward project add DIR` starts that.")
    for project in found:
        if not os.path.isdir(project.root):
            output.say(f"{project.root} no longer exists. If it was renamed, `project add` its new path.")
            continue
        pending = (
            "not in a git repository"
            if project.uncommitted is None
            else f"{len(project.uncommitted)} uncommitted"
        )
        output.say(
            f"{project.root}: {len(project.sessions)} sessions, {project.not_exported} to export, {pending}"
        )
        titles = steward.catalog.with_ids(project.sessions)
        for session_id in project.sessions:
            title = titles[session_id][0].title if session_id in titles else "(not in this home)"
            output.say(f"  {session_id}  {title or ''}")
        for line in (
            *(project.uncommitted or ()),
            *(f"{key}: {reason}" for key, reason in project.held.items()),
        ):
            output.say(f"  {line}")
