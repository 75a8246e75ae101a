"""The model's tools inside dsh. They are off by default, since they show one conversation the others."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from dsh_steward.worker.core.errors import Refusal, UsageError
from dsh_steward.worker.operations import dispatch
from dsh_steward.worker.queries import finding, naming
from dsh_steward.worker.queries.filters import Filters
from dsh_steward.worker.queries.listing import Listing
from dsh_steward.worker.requests.archiving import Archive
from dsh_steward.worker.requests.base import Name
from dsh_steward.worker.requests.carrying import ExcludeFromProject, IncludeInProject
from dsh_steward.worker.requests.codec import Request
from dsh_steward.worker.requests.writing import New, Rename
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.web import views
from dsh_steward.worker.web.submitting import changed_session
from dsh_steward.worker.web.views import Fields

SessionId = Annotated[Name, Meta(description="A session's id, or a unique prefix of it")]
Workspace = Annotated[Name, Meta(description="A workspace's id, title or path")]
Limit = Annotated[int, Meta(ge=1, le=200, description="The most results to return")]

APPROVED = "allowed-once"
_NOT_APPROVED = {
    "rejected": "the user declined",
    "cancelled": "the question was withdrawn",
    "unavailable": "there was nobody to ask",
    "never-asked": "this needs the user's approval, and under Full access dsh asks nobody. "
    "The user can choose another permission for this conversation, or do it in Steward",
}


class Call(Struct):
    name: str
    arguments: dict[str, Any]
    session: str = ""
    approval: str | None = None  # dsh's answer, once the user has been asked


class _Words(Struct):
    """The same words in each of dsh's languages. Its page shows the one that it is set to."""

    en: str
    zh: str


class _Tool(Struct, forbid_unknown_fields=True):
    """A subclass's docstring and fields are what the model is told."""

    def question(self, steward: Steward, caller: str) -> _Words | None:
        """Every effect, for the user to approve. It refuses a call that must fail. None needs no approval."""
        return None

    def run(self, steward: Steward, caller: str) -> Fields:
        raise NotImplementedError


class _Change(_Tool):
    """A tool that runs a job, and answers with the conversation that it changed."""

    def request(self, steward: Steward, caller: str) -> Request:
        raise NotImplementedError

    def effects(self, steward: Steward, caller: str) -> list[_Words]:
        raise NotImplementedError

    def question(self, steward: Steward, caller: str) -> _Words:
        effects = self.effects(steward, caller)
        results, error = dispatch.rehearse(steward, self.request(steward, caller))
        if error := error or next((result.reason for result in results if not result.ok), None):
            raise Refusal(error)
        return _Words("; ".join(each.en for each in effects), "；".join(each.zh for each in effects))

    def run(self, steward: Steward, caller: str) -> Fields:
        return {"value": _described(steward, changed_session(steward, self.request(steward, caller)))}


class CreateSession(_Change):
    """Create a conversation. It starts work at once if it is given a first message."""

    title: Name = ""
    agent_preset: Name = ""
    workspace: Annotated[
        Name, Meta(description="A workspace's id, title or path; by default the current")
    ] = ""
    initial_message: Annotated[str, Meta(max_length=100_000)] = ""
    switch: Annotated[bool, Meta(description="Also show it in the user's page")] = False

    def request(self, steward: Steward, caller: str) -> New:
        name = self.workspace or naming.session_named(steward.catalog, caller).cwd or ""
        directory = naming.directory_named(Listing(steward).registry, name)
        title, preset, message = (
            text or None for text in (self.title, self.agent_preset, self.initial_message)
        )
        return New(
            directory, title, preset, message, like=caller or None
        )  # so a model cannot widen its rights

    def effects(self, steward: Steward, caller: str) -> list[_Words]:
        directory = self.request(steward, caller).directory
        is_new = directory not in Listing(steward).registry.workspace_at
        title, preset, message = self.title, self.agent_preset, self.initial_message
        effects = (
            (True, _Words(f"Create a conversation in {directory}", f"在 {directory} 新建对话")),
            (is_new, _Words("add that folder as a workspace", "把该文件夹添加为工作区")),
            (title, _Words(f"call it {title!r}", f"命名为 {title!r}")),
            (preset, _Words(f"use the preset {preset!r}", f"使用预设 {preset!r}")),
            (self.switch, _Words("switch the page to it", "把页面切换过去")),
            (message, _Words(f"start it with: {message}", f"以这条消息开始：{message}")),
        )
        return [words for applies, words in effects if applies]

    def run(self, steward: Steward, caller: str) -> Fields:
        reply = super().run(steward, caller)
        return reply | {"switch_to": reply["value"]["id"] if self.switch else None}


class RenameSession(_Change):
    """Give a conversation a title."""

    session_id: SessionId
    title: Name

    def request(self, steward: Steward, caller: str) -> Request:
        return Rename(self.session_id, self.title)

    def effects(self, steward: Steward, caller: str) -> list[_Words]:
        name = _named(_described(steward, self.session_id))
        return [_Words(f"Rename {name.en} to {self.title!r}", f"把{name.zh}重命名为 {self.title!r}")]


class ArchiveSession(_Change):
    """Hide a conversation from the sidebar. Its history is kept, and the user can restore it."""

    session_id: SessionId

    def request(self, steward: Steward, caller: str) -> Request:
        return Archive([self.session_id])

    def effects(self, steward: Steward, caller: str) -> list[_Words]:
        found = _described(steward, self.session_id)
        if found["state"] in ("running", "archived"):
            raise Refusal("already archived" if found["state"] == "archived" else "a turn is running in it")
        name = _named(found)
        archiving = _Words(f"Archive {name.en}", f"归档{name.zh}")
        return [archiving, _Words("unpin it", "取消它的置顶")] if found.get("pinned") else [archiving]


class ExternalSessionMove(_Change):
    """Put a conversation in its project's repository, where git carries it, or take it out again."""

    session_id: SessionId
    in_repository: bool

    def request(self, steward: Steward, caller: str) -> Request:
        return (IncludeInProject if self.in_repository else ExcludeFromProject)([self.session_id])

    def effects(self, steward: Steward, caller: str) -> list[_Words]:
        found = views.row(steward, self.session_id)
        name, project = _named(found), found["project"]
        removing = _Words(
            f"Remove the files of {name.en} from {project}", f"从 {project} 移除{name.zh}的文件"
        )
        writing = _Words(
            f"Write the whole of {name.en}, with its subagents and attachments, "
            f"into {project}, where anyone with the repository can read it",
            f"把{name.zh}的全部内容连同子代理和附件写入 {project}，任何拿到该仓库的人都能读到",
        )
        return [writing if self.in_repository else removing]


class SwitchSession(_Tool):
    """Show another conversation in the user's page."""

    session_id: SessionId

    def question(self, steward: Steward, caller: str) -> _Words:
        name = _named(self.run(steward, caller)["value"])
        return _Words(f"Switch the page to {name.en}", f"把页面切换到{name.zh}")

    def run(self, steward: Steward, caller: str) -> Fields:
        found = _described(steward, self.session_id)
        if found["state"] == "archived" or found["kind"] == "subagent":
            raise Refusal("an archived conversation or a subagent child cannot be switched to")
        return {"value": found, "switch_to": found["id"]}


class ListSessions(_Tool):
    """List conversations, the most recently active first."""

    workspace: Workspace = ""
    query: Annotated[Name, Meta(description="Text in the title, id, path or workspace's title")] = ""
    include_archived: bool = False
    idle: Annotated[Name, Meta(description="Only those idle for this long, such as 60d")] = ""
    larger: Annotated[Name, Meta(description="Only those larger than this, such as 10MB")] = ""
    limit: Limit = 50

    def run(self, steward: Steward, caller: str) -> Fields:
        steward.catalog.refresh()
        filters = Filters(
            workspace=self.workspace or None,
            query=self.query or None,
            state=None if self.include_archived else "active",
            idle=self.idle or None,
            larger=self.larger or None,
        )
        rows = Listing(steward).select(filters)
        return {"value": {"total": len(rows), "sessions": rows[: self.limit]}}


class GetSession(_Tool):
    """Describe one conversation."""

    session_id: SessionId

    def run(self, steward: Steward, caller: str) -> Fields:
        return {"value": _described(steward, self.session_id)}


class GetCurrentSession(_Tool):
    """Describe this conversation."""

    def run(self, steward: Steward, caller: str) -> Fields:
        return {"value": _described(steward, caller)}


class SearchSessions(_Tool):
    """Find conversations by words that were said in them, archived ones too. The best matches come first."""

    text: Annotated[
        Name, Meta(description="A few words, in any order; parts of words and one typo are found too")
    ]
    exact: Annotated[bool, Meta(description="Only the text as written, whatever its case")] = False
    limit: Limit = 20

    def run(self, steward: Steward, caller: str) -> Fields:
        steward.catalog.refresh()
        found = finding.find(
            steward, finding.Search(self.text, exact=self.exact, limit=self.limit), Filters()
        )
        return {"value": {"matches": found.hits, "has_more": found.has_more}}


class ExternalSessionStatus(_Tool):
    """List the projects whose repositories carry their conversations, and what each holds."""

    def run(self, steward: Steward, caller: str) -> Fields:
        return {"value": {"projects": views.projects(steward)}}


_TOOLS: dict[str, type[_Tool]] = {
    "create_session": CreateSession,
    "rename_session": RenameSession,
    "archive_session": ArchiveSession,
    "switch_session": SwitchSession,
    "list_sessions": ListSessions,
    "get_session": GetSession,
    "get_current_session": GetCurrentSession,
    "search_sessions": SearchSessions,
    "external_session_status": ExternalSessionStatus,
    "external_session_move": ExternalSessionMove,
}


def definitions() -> list[Fields]:
    """What the bridge registers."""
    found = []
    for name, tool in _TOOLS.items():
        schema = msgspec.json.schema(tool)["$defs"][tool.__name__]
        properties = {
            key: {word: field[word] for word in ("type", "description") if word in field}
            for key, field in schema["properties"].items()
        }
        parameters = {"type": "object", "properties": properties, "required": schema["required"]}
        found.append({"name": name, "description": tool.__doc__, "parameters": parameters})
    return found


def answer(steward: Steward, call: Call) -> Fields:
    """A `question` for the bridge to put to the user before it calls again, or the tool's `value`."""
    if not steward.settings.model_tools or call.name not in _TOOLS:
        raise Refusal("this tool is turned off; the user can set model_tools = true")
    try:  # models often send an empty value for what they mean to leave out
        given = {key: value for key, value in call.arguments.items() if value not in ("", None)}
        tool = msgspec.convert(given, _TOOLS[call.name])
    except msgspec.ValidationError as error:
        raise UsageError(f"bad arguments: {error}") from None
    if call.approval is None:
        if question := tool.question(steward, call.session):
            return {"question": question.en, "translations": question}
    elif call.approval != APPROVED:
        raise Refusal(f"Nothing was changed: {_NOT_APPROVED.get(call.approval, call.approval)}.")
    return tool.run(steward, call.session)


def _described(steward: Steward, name: str) -> Fields:
    return {
        key: value for key, value in views.row(steward, name).items() if key not in ("blocked", "project")
    }


def _named(session: Fields) -> _Words:
    title, session_id = session["title"], session["id"]
    return _Words(
        f"the conversation {title or '(untitled)'!r} ({session_id})",
        f"对话 {title or '（无标题）'!r}（{session_id}）",
    )
