"""The route to a running dsh: one JSON line each way over the bridge's Unix socket."""

import fnmatch
import json
import socket
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from dsh_steward.worker.core import durable, sockets
from dsh_steward.worker.core.errors import MustWait, Refusal
from dsh_steward.worker.dsh.compose import Draft
from dsh_steward.worker.dsh.permissions import Permission
from dsh_steward.worker.host.change import Change

PROTOCOL = 2
CALL_TIMEOUT_SECONDS = 60


class Folder(Struct, frozen=True):
    path: str
    identity: str | None


class Uploads(Struct, frozen=True):
    """What dsh is using of the attachment store that no log names yet."""

    drafts: list[str]  # attachment ids
    steps_began_at: list[int]  # of the turns that are running


class Greeting(Struct, frozen=True):
    protocol: int
    pid: int
    registry: Literal["ready", "starting", "absent"] = "starting"
    log_name: str | None = None  # what this dsh calls a new log
    open: list[str] = []
    running: list[str] = []
    missing: list[str] = []  # private members, needed to re-home sessions, that this dsh lacks
    folders: dict[str, Folder] = {}  # its home, sessions and storages
    permission: Permission | None = None  # the user's default

    @property
    def has_registry(self) -> bool:
        return self.registry != "absent"


class Bridge:
    def __init__(self, path: str, timeout: float) -> None:
        self._path = path
        self.greeting = msgspec.convert(self._call("hello", {}, timeout), Greeting)

    def apply(self, change: Change) -> dict[str, str]:
        """Returns why each id in `change.archive` was left out."""
        return self._reasons("apply", change)

    def close(self, ids: Collection[str], *, terminals_too: bool = False) -> dict[str, str]:
        """Close the idle ones, and return what each of the others is occupied with."""
        return self._reasons("close", {"ids": list(ids), "terminals_too": terminals_too})

    def in_use(self) -> dict[str, str]:
        """What each session is in use for. It is "unknown" if a page may be showing it."""
        return self._reasons("inUse", {})

    def uploads(self) -> Uploads:
        """Also brings every open log up to date."""
        return msgspec.convert(self._call("uploads", {}), Uploads)

    def show(self, session_id: str, seq: int | None = None) -> bool:
        """Returns whether a visible page took it. If not, the next that becomes visible does."""
        return bool(self._call("show", {"id": session_id, "seq": seq}))

    def flush(self, session_id: str) -> bool:
        """Bring the log up to date, and say whether the session is open."""
        return self.flush_count(session_id) is not None

    def flush_count(self, session_id: str) -> int | None:
        """Like `flush`, with the number of events that dsh holds, written or not."""
        count: int | None = self._call("flush", {"id": session_id})
        return count

    def append(self, session_id: str, first_seq: int, drafts: Sequence[Draft]) -> str | None:
        """Add events to an open session. Returns why not, unless the log is as the caller read it."""
        refusal: str | None = self._call("append", {"id": session_id, "seq": first_seq, "drafts": drafts})
        return refusal

    def prompt(self, session_id: str, text: str, request_id: str) -> None:
        """dsh accepts a request id once."""
        self._call("prompt", {"id": session_id, "text": text, "request_id": request_id})

    def presets(self) -> list[str] | None:
        names: list[str] | None = self._call("presets", {})
        return names

    def reload_tools(self) -> None:
        self._call("reloadTools", {})

    def _reasons(self, method: str, arguments: object) -> dict[str, str]:
        return dict(self._call(method, arguments))

    def _call(self, method: str, arguments: object, timeout: float = CALL_TIMEOUT_SECONDS) -> Any:
        request = json.dumps(msgspec.to_builtins({"method": method, "arguments": arguments}))
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.settimeout(timeout)
                connection.connect(self._path)
                connection.sendall(request.encode() + b"\n")
                with connection.makefile("rb") as replies:
                    reply = json.loads(replies.readline())
        except (ConnectionRefusedError, FileNotFoundError):
            raise Gone("dsh has stopped") from None
        except (OSError, ValueError):
            raise MustWait("dsh did not answer") from None
        if "error" in reply:
            raise Refusal(f"dsh answered: {reply['error']}")
        return reply.get("value")


class Gone(MustWait):
    """Nothing listens at the socket."""


def connect_all(run: Path, timeout: float = CALL_TIMEOUT_SECONDS) -> list[Bridge]:
    bridges = []
    for name in sorted(fnmatch.filter(durable.listing(run), "dsh-*.sock")):
        try:
            if path := sockets.locate(run / name):
                bridges.append(Bridge(path, timeout))
        except Gone:
            continue
    return bridges
