"""Events that point at earlier ones, or at other sessions."""

from typing import Any

from msgspec import Struct

from dsh_steward.worker.dsh.header import Header
from dsh_steward.worker.dsh.validation.flaw import Flaw, Row
from dsh_steward.worker.dsh.validation.shapes import (
    Count,
    Text,
    having,
    member,
    one_of,
    optional,
    require,
)

_DELIVERY = having(sessionId=Text, throughSeq=Count)
_CHILD = having(
    version=one_of(0, 1, 2),
    childId=str,
    childCreatedAt=Count,
    mode=one_of("one-shot", "continuable", "external", "unknown"),
    label=optional(str),
)
_VERSIONS_OF_MODE = {"one-shot": (0, 1), "continuable": (0, 1), "external": (2,), "unknown": (1,)}


class Child(Struct, frozen=True, array_like=True):
    """What a parent and its subagent must agree on."""

    created_at: int
    mode: str | None = None  # None if the subagent's own log does not say
    label: str | None = None


class References:
    def __init__(self, header: Header) -> None:
        self._header = header
        self.has_title = False
        self.prompts: set[int] = set()
        self.children: dict[str, Child] = {}
        self.has_inherited = False  # whether a marker has ended what a fork inherited
        self.unless_inherited: Flaw | None = None  # forgiven if such a marker follows
        self.may_inherit = header.is_seeded
        self._commands: set[str] = set()
        self._command_seqs: set[int] = set()
        self._tools: dict[int, list[Any]] = {}  # the names in each request header; None if half defined

    def user_message(self, row: Row) -> None:
        if row["data"]["source"]["kind"] == "user":
            self.prompts.add(row["seq"])

    def title(self, row: Row) -> None:
        data = row["data"]
        cited, at = data["messageSeqs"], ("data", "messageSeqs")
        if row["type"] == "session/title" and bool(cited) == (data["source"].get("kind") == "user"):
            raise Flaw("must be empty for a title that the user gave, and for no other", at)
        if len(self.prompts.intersection(cited)) != len(cited):
            raise Flaw("must name earlier prompts", at)
        self.has_title |= row["type"] == "session/title" and bool(data.get("title"))

    def run_command(self, row: Row) -> None:
        if row["data"]["commandId"] in self._commands:
            raise Flaw("it repeats the id of another command")
        self._commands.add(row["data"]["commandId"])
        self._command_seqs.add(row["seq"])

    def end_command(self, row: Row) -> None:
        data = row["data"]
        if data["commandId"] not in self._commands:
            raise Flaw("it ends a command that never ran")
        source = data.get("sourceEventSeq")
        if source is not None and (
            source >= row["seq"] or source in self._command_seqs or data.get("kind") != "success"
        ):
            raise Flaw("names no outcome of this command", ("data", "sourceEventSeq"))
        self._command_seqs.add(row["seq"])

    def request(self, row: Row) -> None:
        self._tools[row["seq"]] = _tool_names(row["data"]["header"].get("tools"))

    def developer_message(self, row: Row) -> None:
        names = self._tools.get(row["data"].get("headerSeq"), [])
        for block in row["data"]["message"]["content"]:
            if member(block, "type") == "tool-addition" and names.count(block["toolName"]) != 1:
                raise Flaw("it adds a tool that its request header does not define")

    def delivery(self, row: Row) -> None:
        """A note that the provider has received the log so far. It counts in its own version alone."""
        data, at = row["data"], ("data", "sessionFormatVersion")
        version = data.get("sessionFormatVersion", 0)
        if self._header.version < version <= 4:
            raise Flaw("is newer than the log", at)
        if version == self._header.version:
            require(data, _DELIVERY)
            if data["throughSeq"] >= row["seq"]:
                raise Flaw("must name an earlier event", ("data", "throughSeq"))
            if data["sessionId"] != self._header.id:
                flaw = Flaw("names another session", ("data", "sessionId"))
                if self._header.parent_session is None:
                    raise flaw
                self._refuse_unless_inherited(flaw)

    def list_child(self, row: Row) -> None:
        data = row["data"]
        try:
            require(data, _CHILD)
            if data["version"] not in _VERSIONS_OF_MODE[data["mode"]]:
                raise Flaw("does not go with the mode", ("data", "version"))
            if data["mode"] == "continuable" and "label" not in data:
                raise Flaw("is missing", ("data", "label"))
            if data["childId"] in self.children:
                raise Flaw("it lists a subagent twice")
        except Flaw as flaw:
            self._refuse_unless_inherited(flaw)
        else:
            self.children[data["childId"]] = Child(data["childCreatedAt"], data["mode"], data.get("label"))

    def end_seed(self, row: Row) -> None:
        if row["data"].get("inherited") is True:
            if not self._header.is_seeded:
                raise Flaw("stands in a session whose header says that it is no fork", ("data", "inherited"))
            self.has_inherited, self.unless_inherited, self.children = True, None, {}

    def _refuse_unless_inherited(self, flaw: Flaw) -> None:
        if not self.may_inherit:
            raise flaw
        self.unless_inherited = self.unless_inherited or flaw


class _ToolNames:
    """Remembers the last list, since `rows.parse_shared` gives the same one for log after log."""

    def __init__(self) -> None:
        self._last: tuple[object, list[Any]] = (None, [])

    def __call__(self, tools: object) -> list[Any]:
        last = self._last
        if tools is not last[0]:
            last = self._last = tools, list(map(_defined_name, tools)) if type(tools) is list else []
        return last[1]


_tool_names = _ToolNames()


def _defined_name(tool: object) -> Any:
    is_whole = type(member(tool, "description")) is str and type(member(tool, "parameters")) is dict
    return member(tool, "name") if is_whole else None
