"""`project`."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from dsh_steward.worker.cli import exits, inputs, options, output
from dsh_steward.worker.cli.submitting import run
from dsh_steward.worker.core.errors import UsageError
from dsh_steward.worker.queries import naming
from dsh_steward.worker.requests.carrying import (
    AddProject,
    ExcludeFromProject,
    IncludeInProject,
    RemoveProject,
    SyncProject,
)


def configure(parser: ArgumentParser) -> None:
    options.plain(parser, status)
    actions = options.Subcommands(parser)
    start = options.job(actions.add("add", "start mirroring"), add)
    start.add_argument("directory", metavar="DIR")
    start.add_argument("--chosen-only", action="store_true", help="export only what `project include` names")
    stop = options.job(actions.add("remove", "stop mirroring; both copies stay"), remove)
    stop.add_argument("directory", metavar="DIR")
    once = options.job(actions.add("sync", "export and import once"), sync)
    once.add_argument("directory", metavar="DIR")
    once.add_argument(
        "--trust",
        action="append",
        default=[],
        metavar="ID",
        help="let it keep wider permissions than this home's default",
    )
    once.add_argument(
        "--allow-secrets", action="append", default=[], metavar="ID", help="export it despite a credential"
    )
    taking = options.job(
        actions.add("include", "take conversations into the mirror, in this checkout"), include
    )
    options.add_ids(taking).add_argument("--allow-secrets", action="store_true", help="despite a credential")
    options.add_ids(options.job(actions.add("exclude", "take conversations out of the mirror"), exclude))
    report = options.plain(
        actions.add("status", "show each project's sessions and what is uncommitted"), status
    )
    report.add_argument("directory", nargs="?", metavar="DIR")


def add(arguments: Namespace) -> int:
    steward = inputs.open_home(arguments)
    directory = inputs.place(steward, arguments.directory)
    status = run(arguments, steward, AddProject(directory, arguments.chosen_only))
    if status == exits.DONE:
        which = (
            "conversation that you `project include`" if arguments.chosen_only else "session in this project"
        )
        output.note(
            f"Whole transcripts will be put in the repository, under {directory}/.dsh-sessions: "
            f"every prompt, reply, attachment and tool output of every {which}. "
            "Anyone who can read the repository can read them."
        )
        output.note(
            "`dsh-steward run` keeps them current, or `project sync` does it once. Committing is up to you."
        )
    return status


def remove(arguments: Namespace) -> int:
    steward = inputs.open_home(arguments)
    return run(arguments, steward, RemoveProject(inputs.place(steward, arguments.directory)))


def sync(arguments: Namespace) -> int:
    steward = inputs.open_home(arguments)
    directory = inputs.place(steward, arguments.directory)
    given = [*arguments.trust, *arguments.allow_secrets]
    for name, whole in zip(given, naming.as_ids(steward.catalog, given), strict=True):
        if whole.removeprefix(naming.ID_PREFIX) != name.removeprefix(naming.ID_PREFIX):
            raise UsageError(f"a confirmation needs the whole id, such as {whole}")
    return run(arguments, steward, SyncProject(directory, arguments.trust, arguments.allow_secrets))


def include(arguments: Namespace) -> int:
    steward = inputs.open_home(arguments)
    return run(arguments, steward, IncludeInProject(inputs.ids(arguments), arguments.allow_secrets))


def exclude(arguments: Namespace) -> int:
    status = run(arguments, inputs.open_home(arguments), ExcludeFromProject(inputs.ids(arguments)))
    if status == exits.DONE:
        output.note("What was committed stays in git's history.")
    return status


def status(arguments: Namespace) -> None:
    from dsh_steward.worker.operations.projects import manage
    from dsh_steward.worker.operations.projects.status import status as status_of

    steward, given = inputs.open_home(arguments), getattr(arguments, "directory", None)
    roots = (
        [manage.added_root(steward, inputs.place(steward, given))]
        if given
        else map(Path, manage.roots(steward))
    )
    steward.catalog.refresh()
    found = [status_of(steward, root) for root in roots]
    if arguments.json:
        output.as_json(found)
        return
    if not found:
        output.note("No project carries its sessions. `dsh-steward project add DIR` starts that.")
    for project in found:
        if not os.path.isdir(project.root):
            output.say(
                f"{project.root} no longer exists. If it was renamed, `move --from` it to its new path."
            )
            continue
        pending = (
            "not in a git repository"
            if project.uncommitted is None
            else f"{len(project.uncommitted)} uncommitted"
        )
        output.say(
            f"{project.root}: {len(project.sessions)} mirrored, {project.not_exported} to export, {pending}"
        )
        titles = steward.catalog.with_ids(project.sessions)
        for session_id in project.sessions:
            title = titles[session_id][0].title if session_id in titles else "(not in this home)"
            output.say(f"  {session_id}  {title or ''}")
        for line in (
            *(project.uncommitted or ()),
            *(f"{key}: {reason}" for key, reason in project.held.items()),
            *(f"{key}: not in this checkout; `project include` exports it here" for key in project.elsewhere),
            *(f"{key}: excluded" for key in project.excluded),
        ):
            output.say(f"  {line}")
