"""Makes a registry document from whatever is legible in a spoilt file."""

import json
import re
from contextlib import suppress
from typing import Any

from dsh_steward.worker.core.clock import iso, now_ms
from dsh_steward.worker.dsh.storage import Document

_STRING = r'"(?:[^"\\]|\\.)*"'
_LISTS = ("workspaceIds", "archivedSessionIds", "pinnedSessionIds")
_WORKSPACE = re.compile(rf'({_STRING})\s*:\s*\{{(?=\s*"(?:path|title|sessionIds|createdAt|updatedAt)")')


def salvaged(content: bytes, empty: Document) -> Document:
    """`empty` gives whatever is missing. Fields that we do not know are kept, if the file is JSON."""
    try:
        document = _object(json.loads(content))  # from bytes, it also reads a byte-order mark and UTF-16
    except (ValueError, RecursionError):
        document = _scraped(content.decode(errors="replace"))
    state, tables = _object(document.get("global")), _object(document.get("tables"))
    records = {
        key: _workspace(record)
        for key, record in _object(tables.get("workspaces")).items()
        if isinstance(_object(record).get("path"), str)
    }
    state |= {key: _strings(state.get(key)) for key in _LISTS} | {"initialized": bool(records)}
    if state.get("defaultWorkspaceId") not in list(records):
        state.pop("defaultWorkspaceId", None)
    state.pop("pendingMutation", None)
    return document | empty | {"global": state, "tables": tables | {"workspaces": records}}


def _workspace(record: Document) -> Document:
    now = iso(now_ms())
    neutral = {"title": record["path"].rstrip("/").rpartition("/")[2], "createdAt": now, "updatedAt": now}
    missing = {key: value for key, value in neutral.items() if not isinstance(record.get(key), str)}
    return record | missing | {"sessionIds": _strings(record.get("sessionIds"))}


def _object(value: Any) -> Document:
    return value if isinstance(value, dict) else {}


def _strings(value: Any) -> list[str]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]


def _scraped(text: str) -> Document:
    """From a file that was cut short, or edited by hand."""
    _, *pieces = _WORKSPACE.split(text)
    records = {
        key: {
            name: next(iter(_after(name, body)), None) for name in ("path", "title", "createdAt", "updatedAt")
        }
        | {"sessionIds": _after("sessionIds", body)}
        for quoted, body in zip(pieces[::2], pieces[1::2], strict=True)
        for key in _decoded(quoted)
    }
    return {"global": {key: _after(key, text) for key in _LISTS}, "tables": {"workspaces": records}}


def _after(key: str, text: str) -> list[str]:
    """The string that a key has, or the whole strings of its list."""
    found = re.search(rf'"{key}"\s*:\s*({_STRING}|\[(?:[\s,]*+{_STRING}(?!\s*:))*+)', text)
    return _decoded(found[1]) if found else []


def _decoded(text: str) -> list[str]:
    strings = []
    for quoted in re.findall(_STRING, text):
        with suppress(ValueError):
            strings.append(json.loads(quoted))
    return strings
