"""`/external-session`, the slash command for conversations that a project's repository carries."""

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core.errors import UsageError
from dsh_steward.worker.requests.carrying import ExcludeFromProject, IncludeInProject
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.web import submitting, views

LISTED_PER_PROJECT = 50
USAGE = "Usage: /external-session [status | list | git-status | move [ID] in|out]"
NO_PROJECT = "No project carries its conversations. Add one in Steward, under Transfer."


def answer(steward: Steward, here: Session, word: str, rest: list[str]) -> str:
    match word, rest:
        case "" | "status" | "list" | "git-status", []:
            lines = [line for project in views.projects(steward) for line in _lines(project, word)]
            return "\n".join(lines) or NO_PROJECT
        case "move", [*named, "in"] if len(named) <= 1:
            submitting.changed_session(steward, IncludeInProject(named or [here.id]))
            return "The conversation is in its project's repository. Committing is up to you."
        case "move", [*named, "out"] if len(named) <= 1:
            submitting.changed_session(steward, ExcludeFromProject(named or [here.id]))
            return "The conversation is out of its project's repository, and still in dsh."
        case "help", []:
            return USAGE
    raise UsageError(USAGE)


def _lines(project: views.Fields, word: str) -> list[str]:
    root, titles = project["root"], project["titles"]
    head = f"{root}: {len(project['sessions'])} carried, {project['not_exported']} not exported"
    if word == "list":
        details = [f"{id}  {titles.get(id) or '(untitled)'}" for id in project["sessions"]]
    elif word != "git-status":
        details = [f"{titles.get(id) or id}: {reason}" for id, reason in project["held"].items()]
    elif (details := project["uncommitted"]) is None:
        return [f"{root}: not in a git repository"]
    else:
        head = f"{root}: {len(details)} uncommitted"
    rest = len(details) - LISTED_PER_PROJECT
    return [head, *(f"  {line}" for line in details[:LISTED_PER_PROJECT]), *[f"and {rest} more"] * (rest > 0)]
