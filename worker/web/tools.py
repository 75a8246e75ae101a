"""The model's tools inside dsh. They are off by default, since they show one conversation the others."""

import os
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from dsh_steward.worker.catalog.search import Filters
from dsh_steward.worker.core.errors import Refusal, UsageError
from dsh_steward.worker.queries import naming
from dsh_steward.worker.queries.listing import Listing
from dsh_steward.worker.requests.archiving import Archive
from dsh_steward.worker.requests.base import Name
from dsh_steward.worker.requests.writing import New, Rename
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.web.submitting import changed_session

SessionId = Annotated[Name, Meta(description="A session's id, or a unique prefix of it")]
Limit = Annotated[int, Meta(ge=1, le=200, description="The most results to return")]


class Call(Struct):
    name: str
    arguments: dict[str, Any]
    approved: bool  # False asks only for the words with which to ask the user
    session: str = ""


class _Tool(Struct, forbid_unknown_fields=True):
    """A subclass's docstring and fields are what the model is told. One with a `question` needs approval."""


class CreateSession(_Tool):
    """Create a conversation. It starts work at once if it is given a first message."""

    title: Name = ""
    agent_preset: Name = ""
    workspace: Annotated[
        Name, Meta(description="A workspace's id, title or path; by default the current")
    ] = ""
    initial_message: Annotated[str, Meta(max_length=100_000)] = ""
    switch: Annotated[bool, Meta(description="Also show it in the user's page")] = False

    def question(self, steward: Steward, caller: str) -> str:
        preset = f", with the preset {self.agent_preset!r}" if self.agent_preset else ""
        start = f", and start it with: {self.initial_message}" if self.initial_message else ""
        return f"Create a conversation in {self._directory(steward, caller)}{preset}{start}"

    def run(self, steward: Steward, caller: str) -> dict[str, Any]:
        directory = self._directory(steward, caller)
        request = New(directory, self.title or None, self.agent_preset or None, self.initial_message or None)
        created = changed_session(steward, request)
        return {"value": _described(steward, created), "switch_to": created if self.switch else None}

    def _directory(self, steward: Steward, caller: str) -> str:
        name = os.path.expanduser(self.workspace) or naming.session_named(steward.catalog, caller).cwd or ""
        return naming.directory_named(Listing(steward).registry, name)


class RenameSession(_Tool):
    """Give a conversation a title."""

    session_id: SessionId
    title: Name

    def question(self, steward: Steward, caller: str) -> str:
        return f"Rename {_name_of(steward, self.session_id)} to {self.title!r}"

    def run(self, steward: Steward, caller: str) -> dict[str, Any]:
        return {"value": _described(steward, changed_session(steward, Rename(self.session_id, self.title)))}


class ArchiveSession(_Tool):
    """Hide a conversation from the sidebar. Its history is kept, and the user can restore it."""

    session_id: SessionId

    def question(self, steward: Steward, caller: str) -> str:
        return f"Archive {_name_of(steward, self.session_id)}"

    def run(self, steward: Steward, caller: str) -> dict[str, Any]:
        return {"value": _described(steward, changed_session(steward, Archive([self.session_id])))}


class SwitchSession(_Tool):
    """Show another conversation in the user's page."""

    session_id: SessionId

    def question(self, steward: Steward, caller: str) -> str:
        return f"Switch the page to {_name_of(steward, self.session_id)}"

    def run(self, steward: Steward, caller: str) -> dict[str, Any]:
        found = _described(steward, self.session_id)
        if found["state"] == "archived" or found["kind"] == "subagent":
            raise Refusal("an archived conversation or a subagent child cannot be switched to")
        return {"value": found, "switch_to": found["id"]}


class ListSessions(_Tool):
    """List conversations, the most recently active first."""

    workspace: Annotated[Name, Meta(description="A workspace's id, title or path")] = ""
    query: Annotated[Name, Meta(description="Text in the title, id, path or workspace's title")] = ""
    include_archived: bool = False
    limit: Limit = 50

    def run(self, steward: Steward, caller: str) -> dict[str, Any]:
        steward.catalog.refresh()
        listing = Listing(steward)
        rows = [row for row in listing.rows() if self.include_archived or row.state != "archived"]
        rows = listing.in_workspace(rows, self.workspace) if self.workspace else rows
        rows = listing.matching(rows, self.query) if self.query else rows
        return {"value": {"total": len(rows), "sessions": rows[: self.limit]}}


class GetSession(_Tool):
    """Describe one conversation."""

    session_id: SessionId

    def run(self, steward: Steward, caller: str) -> dict[str, Any]:
        return {"value": _described(steward, self.session_id)}


class GetCurrentSession(_Tool):
    """Describe this conversation."""

    def run(self, steward: Steward, caller: str) -> dict[str, Any]:
        return {"value": _described(steward, caller)}


class SearchSessions(_Tool):
    """Find text in every conversation, archived ones too. The newest matches come first."""

    text: Annotated[Name, Meta(description="Found exactly as written, whatever its case")]
    limit: Limit = 20

    def run(self, steward: Steward, caller: str) -> dict[str, Any]:
        steward.catalog.refresh()
        steward.search.catch_up()
        return {"value": {"matches": steward.search.find(self.text, Filters(), self.limit)}}


_TOOLS: dict[str, Any] = {
    "create_session": CreateSession,
    "rename_session": RenameSession,
    "archive_session": ArchiveSession,
    "switch_session": SwitchSession,
    "list_sessions": ListSessions,
    "get_session": GetSession,
    "get_current_session": GetCurrentSession,
    "search_sessions": SearchSessions,
}


def definitions() -> list[dict[str, Any]]:
    """What the bridge registers."""
    found = []
    for name, tool in _TOOLS.items():
        schema = msgspec.json.schema(tool)["$defs"][tool.__name__]
        properties = {
            key: {word: field[word] for word in ("type", "description") if word in field}
            for key, field in schema["properties"].items()
        }
        parameters = {"type": "object", "properties": properties, "required": schema["required"]}
        found.append(
            {
                "name": name,
                "description": tool.__doc__,
                "parameters": parameters,
                "approval": hasattr(tool, "question"),
            }
        )
    return found


def answer(steward: Steward, call: Call) -> dict[str, Any]:
    if not steward.settings.model_tools or call.name not in _TOOLS:
        raise Refusal("this tool is turned off; the user can set model_tools = true")
    try:  # models often send an empty value for what they mean to leave out
        given = {key: value for key, value in call.arguments.items() if value not in ("", None)}
        tool = msgspec.convert(given, _TOOLS[call.name])
    except msgspec.ValidationError as error:
        raise UsageError(f"bad arguments: {error}") from None
    if hasattr(tool, "question") and not call.approved:
        return {"reason": tool.question(steward, call.session)}
    reply: dict[str, Any] = tool.run(steward, call.session)
    return reply


def _described(steward: Steward, name: str) -> dict[str, Any]:
    listing = Listing(steward)
    (row,) = listing.rows([naming.session_named(steward.catalog, name)])
    return {**msgspec.to_builtins(row), "workspace": listing.workspace_title(row)}


def _name_of(steward: Steward, name: str) -> str:
    session = naming.session_named(steward.catalog, name)
    return f"the conversation {session.title or '(untitled)'!r} ({session.id})"
