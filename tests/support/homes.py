"""Writes and reads dsh homes without any of the product's code, so that it can judge the product."""

import fcntl
import hashlib
import io
import json
import os
import re
import time
import uuid
from pathlib import Path

import zstandard

DAY = 86_400_000
LOG_NAME = re.compile(r"session(?:\.v(\d+))?\.jsonl(\.zstd)?")
SURFACE = ("system/message", "user/message", "assistant/message", "tool/result")
DESCRIPTOR = (
    "subagent/descriptor",
    {"version": 3, "mode": "one-shot", "provider": "spawn", "label": "helper"},
)


def now():
    return int(time.time() * 1000)


def frame(text):
    """As Node writes one: with a checksum, and no size in its header."""
    return zstandard.ZstdCompressor(write_checksum=True, write_content_size=False).compress(text)


def lines(rows):
    text = "".join(json.dumps(row, separators=(",", ":"), ensure_ascii=False) + "\n" for row in rows)
    return text.encode("utf-8", "backslashreplace")  # a lone surrogate becomes an escape, as in JavaScript


def escape(text):
    units = memoryview(text.encode("utf-16-le", "surrogatepass")).cast("H")
    return "".join(
        chr(unit) if re.match(r"[\w.-]", chr(unit), re.ASCII) else f"~{unit:04X}" for unit in units
    )


def folder_of(cwd, session_id):
    readable = escape(re.sub(r"[/:\\]+", "-", cwd or "")).lstrip("-")[:251] or "root"
    key = "_no-cwd" if cwd is None else f"--{readable}--"
    return f"{key}/{'~002E' * len(session_id) if session_id in ('.', '..') else escape(session_id)}"


def log_name(version, compressed=True):
    return f"session{f'.v{version}' if version else ''}.jsonl{'.zstd' if compressed else ''}"


def message(role, text, source):
    return {
        "role": role,
        "content": [{"type": "text", "text": text}],
        "source": source,
        "id": str(uuid.uuid4()),
    }


def turn(number, prompt, reply="A reply.", version=4, system="You are helpful."):
    """The events of one exchange, as (type, data) pairs."""
    place = {"turn": number, "step": 1}
    older = {"kind": "plugin", "plugin": "@deepseek-ai/dsh-system-prompt"}
    opening = message("system", system, {"kind": "system-prompt"} if version >= 4 else older)
    answer = message(
        "assistant", reply, {"kind": "model", "provider": "deepseek-official", "model": "deepseek-flash"}
    )
    return [
        ("turn/start", {"turn": number}),
        ("step/start", place),
        *([("system/message", place | {"message": opening})] if number == 1 and version >= 3 else []),
        ("user/message", message("user", prompt, {"kind": "user"})),
        ("assistant/message", place | {"message": answer} | ({"stream": []} if version >= 2 else {})),
        ("step/end", place),
        ("turn/end", {"turn": number, "reason": {"kind": "completed"}}),
    ]


def titled(title):
    return [("session/title", {"title": title, "messageSeqs": [], "source": {"kind": "user"}})]


def rows(events, first_seq, at):
    return [
        {"type": kind, "seq": seq, "time": at, "data": data}
        | ({"surfaceOp": "append"} if kind in SURFACE else {})
        for seq, (kind, data) in enumerate(events, first_seq)
    ]


def read_rows(path):
    data = Path(path).read_bytes()
    if str(path).endswith(".zstd"):
        data = zstandard.ZstdDecompressor().stream_reader(io.BytesIO(data), read_across_frames=True).read()
    return [json.loads(line) for line in data.split(b"\n")[:-1]]


def split_header(path):
    """The header, and every stored byte after it."""
    data = Path(path).read_bytes()
    if not str(path).endswith(".zstd"):
        line, _, body = data.partition(b"\n")
        return json.loads(line), body
    decoder = zstandard.ZstdDecompressor().decompressobj()
    return json.loads(decoder.decompress(data)), decoder.unused_data


class ScratchHome:
    def __init__(self, base, compressed=True):
        self.base = Path(base)
        self.root = self.base / "home"
        self.sessions = self.root / "sessions"
        self.registry_file = self.root / "storages" / "workspace.json"
        self.compressed = compressed
        self.sessions.mkdir(parents=True)

    def project(self, name):
        path = self.base / name
        path.mkdir(parents=True, exist_ok=True)
        return str(path)

    def add(
        self, project="alpha", title=None, *, days=1, prompts=("hello",), events=None, attach=True, **header
    ):
        """Store a session that was last prompted `days` ago. `header` may set any field, `id` too."""
        cwd, version = (
            header.pop("cwd") if "cwd" in header else self.project(project),
            header.get("version", 4),
        )
        at = now() - int(days * DAY)
        fields = {"type": "session", "version": version, "id": f"session-{uuid.uuid4()}", "createdAt": at}
        fields |= ({"cwd": cwd} if cwd else {}) | ({"isSeeded": False} if version >= 2 else {})
        fields |= {"delegationDepth": 0} | header
        batches = (
            [turn(n, prompt, version=version) for n, prompt in enumerate(prompts, 1)]
            if events is None
            else [events]
        )
        pieces, seq = [self.stored(lines([fields]))], 0
        descriptor = [DESCRIPTOR] if header.get("origin") == "subagent" else []
        for batch in filter(None, [*batches, titled(title) if title else [], descriptor]):
            pieces.append(self.stored(lines(rows(batch, seq, at))))
            seq += len(batch)
        folder = self.sessions / folder_of(cwd, fields["id"])
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "new.tmp").write_bytes(b"".join(pieces))
        (folder / log_name(version, self.compressed)).hardlink_to(folder / "new.tmp")
        (folder / "new.tmp").unlink()
        if attach and "origin" not in header:
            self.attach(cwd, [fields["id"]])
        return fields["id"]

    def add_child(self, parent, project="alpha", **more):
        return self.add(project, parentSession=parent, origin="subagent", delegationDepth=1, **more)

    def stored(self, text):
        return frame(text) if self.compressed else text

    def append(self, session_id, events, days=0):
        path = self.log(session_id)
        addition = self.stored(lines(rows(events, len(read_rows(path)) - 1, now() - days * DAY)))
        with path.open("ab") as file:
            file.write(addition)

    def folder(self, session_id):
        (found,) = self.folders(session_id)
        return found

    def folders(self, session_id):
        name = folder_of(None, session_id).partition("/")[2]
        return [project / name for project in self.sessions.iterdir() if self.logs_in(project / name)]

    @staticmethod
    def logs_in(folder):
        found = [(int(m[1] or 0), path) for path in folder.glob("*") if (m := LOG_NAME.fullmatch(path.name))]
        return [path for _, path in sorted(found)]

    def log(self, session_id):
        return self.logs_in(self.folder(session_id))[-1]

    def header(self, session_id):
        return split_header(self.log(session_id))[0]

    def body(self, session_id):
        return split_header(self.log(session_id))[1]

    def events(self, session_id):
        return read_rows(self.log(session_id))[1:]

    def registry(self):
        if self.registry_file.exists():
            return json.loads(self.registry_file.read_text())
        state = {"initialized": True, "workspaceIds": [], "archivedSessionIds": [], "pinnedSessionIds": []}
        return {"unit": {"name": "workspace", "version": 2}, "global": state, "tables": {"workspaces": {}}}

    def save_registry(self, document):
        self.registry_file.parent.mkdir(exist_ok=True)
        temporary = self.registry_file.with_suffix(".tmp")
        temporary.write_text(json.dumps(document))
        temporary.replace(self.registry_file)

    def attach(self, cwd, ids, document=None):
        """Under the worker's own lock, as no dsh is there to put its write and ours in order."""
        lock = self.root / "steward/run/registry.lock"
        with lock.open() if lock.exists() else open(os.devnull) as file:
            fcntl.flock(file, fcntl.LOCK_EX if lock.exists() else fcntl.LOCK_SH)
            return self._attach(cwd, ids, document)

    def _attach(self, cwd, ids, document):
        registry = document or self.registry()
        workspaces = registry["tables"]["workspaces"]
        key = str(uuid.uuid5(uuid.NAMESPACE_URL, cwd))
        key = next((key for key, workspace in workspaces.items() if workspace["path"] == cwd), key)
        if key not in workspaces:
            stamp = "2026-01-01T00:00:00.000Z"
            workspaces[key] = {
                "path": cwd,
                "title": Path(cwd).name,
                "sessionIds": [],
                "createdAt": stamp,
                "updatedAt": stamp,
            }
            registry["global"]["workspaceIds"].append(key)
        workspaces[key]["sessionIds"][:0] = ids
        if document is None:
            self.save_registry(registry)
        return key

    def mark(self, **lists):
        """Set `archivedSessionIds` or `pinnedSessionIds`, as dsh would."""
        registry = self.registry()
        registry["global"] |= {f"{name}SessionIds": list(ids) for name, ids in lists.items()}
        self.save_registry(registry)

    def schedule(self, session_id, status="active"):
        task = {"sessionId": session_id, "status": status, "record": {"id": "task"}}
        document = {
            "unit": {"name": "schedule", "version": 1},
            "global": None,
            "tables": {"tasks": {"task": task}},
        }
        (self.root / "storages" / "schedule.json").write_text(json.dumps(document))

    def archived(self):
        return set(self.registry()["global"]["archivedSessionIds"])

    def members(self, cwd):
        workspaces = self.registry()["tables"]["workspaces"].values()
        return next((workspace["sessionIds"] for workspace in workspaces if workspace["path"] == cwd), [])

    def cache_file(self, session_id):
        return self.root / "storages" / "session_projcache" / "sessions" / f"{session_id}.json"

    def configure(self, text):
        (self.root / "steward").mkdir(exist_ok=True)
        (self.root / "steward" / "config.toml").write_text(text)

    def snapshot(self):
        """Everything that belongs to dsh, by content."""
        files = [
            path
            for top in ("sessions", "storages")
            for path in (self.root / top).rglob("*")
            if path.is_file()
        ]
        return {
            path: hashlib.sha256(path.read_bytes()).digest() for path in files if path.name != "session.lock"
        }

    def assert_dsh_would_accept(self):
        """Checks each condition under which dsh lists no session. Returns the ids that it would list."""
        ids, suffixes = [], set()
        for entry in self.sessions.glob("*/*"):
            assert not (entry.is_file() and entry.name.endswith((".jsonl", ".jsonl.zstd"))), entry
            for path in self.logs_in(entry):
                header = split_header(path)[0]
                assert path == self.sessions / folder_of(header.get("cwd"), header["id"]) / path.name
                assert path.name == log_name(header["version"], path.suffix == ".zstd")
                suffixes.add(path.suffix)
            ids += [header["id"]] if self.logs_in(entry) else []
        assert len(ids) == len(set(ids)) and len(suffixes) <= 1
        registry = self.registry()
        workspaces = registry["tables"]["workspaces"]
        members = [member for workspace in workspaces.values() for member in workspace["sessionIds"]]
        assert len(members) == len(set(members))
        assert sorted(registry["global"]["workspaceIds"]) == sorted(workspaces)
        return set(ids)
