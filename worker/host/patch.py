"""Adds and removes our one entry in `cordis.patch.yml`, as text, so that the rest stays as written."""

import json
import re

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh.layers import field
from dsh_steward.worker.host.install import ENTRY_ID

_BOM = "\ufeff"
_DOCUMENT_END = re.compile(r"^\.\.\.(?=\s|$)", re.MULTILINE)


def with_entry(text: str, plugin: str, suffix: str = "") -> str:
    """A running dsh loads an entry anew only if its id is new, so the id can take a `suffix`."""
    if text.startswith(_BOM):
        return _BOM + with_entry(text[1:], plugin, suffix)
    entry = f"{{insert: [{{id: {ENTRY_ID}{suffix}, name: {json.dumps(plugin, ensure_ascii=False)}}}]}}"
    root = _parse(text)
    if root and any(_name_in(item) == plugin for item in root.value):
        return text
    text = _cut(text)
    root = _parse(text)
    if root and root.flow_style:
        at = root.start_mark.index + 1
        return _checked(text[:at] + entry + (", " if root.value else "") + text[at:])
    newline = "\r\n" if "\r\n" in text else "\n"
    end = _DOCUMENT_END.search(text)
    head, tail = (text[: end.start()], text[end.start() :]) if end else (text, "")
    line = f"{' ' * root.start_mark.column if root else ''}- {entry}"
    # A file with no final line break gets none, so that removing the entry restores it exactly.
    return _checked(head + (newline + line if head and not head.endswith("\n") else line + newline) + tail)


def without_entry(text: str) -> str:
    """Empty if nothing else was in the file."""
    if text.startswith(_BOM):
        rest = without_entry(text[1:])
        return rest and _BOM + rest
    rest = _cut(text)
    if rest != text and rest.strip() and _parse(rest) is None:
        return rest.rstrip("\n") + "\n[]\n"  # dsh does not start on a file of comments alone
    return rest if rest.strip() else ""


def _cut(text: str) -> str:
    root = _parse(text)
    ours = next((item for item in root.value if _name_in(item)), None) if root else None
    if root is None or ours is None:
        if ENTRY_ID in text and root and any(_mentions(item) for item in root.value):
            raise Refusal(f"cordis.patch.yml has {ENTRY_ID} inside another entry; remove it there by hand")
        return text
    start, end = ours.start_mark.index, _end_of(ours)
    if root.flow_style:
        return text[:start] + re.sub(r"^\s*, ?", "", text[end:])
    start = text.rfind("\n", 0, text.rfind("-", 0, start)) + 1
    if (line_end := text.find("\n", end)) >= 0:
        return text[:start] + text[line_end + 1 :]
    return text[:start].removesuffix("\n").removesuffix("\r")


def _parse(text: str) -> SequenceNode | None:
    """Composing builds no objects, so `!!js` tags need no meaning here."""
    try:
        root = YAML(typ="safe", pure=True).compose(text)
    except (YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise Refusal(
            f"cordis.patch.yml is not valid YAML{f' at line {mark.line + 1}' if mark else ''}"
        ) from None
    if root is None or root.value == "":
        return None
    if not isinstance(root, SequenceNode):
        raise Refusal("cordis.patch.yml must hold a list of entries")
    return root


def _checked(text: str) -> str:
    root = _parse(text)
    if not root or not any(map(_name_in, root.value)):
        raise Refusal("cordis.patch.yml has a layout to which the bridge cannot be added safely")
    return text


def _inserted_rows(item: Node) -> list[Node]:
    rows = field(item, "insert")
    return rows.value if isinstance(rows, SequenceNode) else []


def _mentions(item: Node) -> bool:
    return any(
        (found := field(row, "id")) and str(found.value).startswith(ENTRY_ID) for row in _inserted_rows(item)
    )


def _name_in(item: Node) -> str | None:
    """The plugin's path, if this entry is ours alone."""
    rows = _inserted_rows(item)
    name = field(rows[0], "name") if len(rows) == 1 and _mentions(item) else None
    return str(name.value) if name else None


def _end_of(node: Node) -> int:
    """A block's own end mark takes in the comments that follow it."""
    if isinstance(node, MappingNode | SequenceNode) and not node.flow_style:
        return _end_of(node.value[-1][1] if isinstance(node, MappingNode) else node.value[-1])
    return int(node.end_mark.index)
