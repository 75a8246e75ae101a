"""Conversations with an image, a file and a subagent: made by the real dsh, or written as it writes them."""

import base64
import hashlib
import json
import random
import re
import struct
import urllib.parse
import urllib.request
import uuid
import zlib
from typing import NamedTuple

import zstandard

from tests.support.homes import turn
from tests.support.processes import until

FILE_NAME = "季度 notes.txt"


class Conversation(NamedTuple):
    id: str
    child: str
    word: str  # in its first prompt, its file and its subagent's prompt
    image: bytes
    file: bytes


def png(seed, side=16):
    """Noise, which dsh stores unchanged. From a side of about 1,400 it also derives a smaller image."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    row = b"\0" + random.Random(seed).randbytes(3 * side)
    header = struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    pixels = zlib.compress(row * side)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


def upload(dsh, session_id, data, name=FILE_NAME):
    """As the page does when a file is dropped on a draft. Returns the part for a prompt."""
    query = urllib.parse.urlencode({"sessionId": session_id, "name": name})
    request = urllib.request.Request(
        f"{dsh.url}/api/session/uploadFileBinary?{query}", data, {"content-type": "application/octet-stream"}
    )
    with dsh.http.open(request) as response:
        return {"type": "file", "receiptId": json.load(response)["value"]["receiptId"]}


def picture(data):
    return {
        "type": "image",
        "mediaType": "image/png",
        "data": base64.b64encode(data).decode(),
        "name": "a.png",
    }


def prompt_with(dsh, session_id, text, *parts):
    """Runs a turn, and whatever it starts, to the end."""
    before = len(dsh.model.requests)
    content = [{"type": "text", "text": text}, *parts]
    request = {"requestId": str(uuid.uuid4()), "sessionId": session_id, "mode": "queue", "content": content}
    dsh.call("session/prompt", request=request)
    until(lambda: len(dsh.model.requests) > before and not dsh.rows()[session_id]["running"])
    until(lambda: dsh.home.events(session_id)[-1]["type"] == "turn/end")


def make_conversation(dsh, path, word="heron", side=16):
    """One with an image, a file and a finished subagent, in a running dsh."""
    session, image, file = dsh.create(path), png(word, side), f"The {word} file.\n".encode()
    prompt_with(dsh, session, f"remember the {word}", picture(image), upload(dsh, session, file))
    others = set(dsh.rows())
    task = {"description": "greet", "prompt": f"greet the {word}"}
    prompt_with(dsh, session, f"CALL subagent {json.dumps(task)}")
    (child,) = set(dsh.rows()) - others
    until(lambda: dsh.home.folders(child) and dsh.home.events(child)[-1]["type"] == "turn/end")
    return Conversation(session, child, word, image, file)


def assert_continues(dsh, conversation, session_id=None):
    """It takes a prompt, and the model gets all that it had. `session_id` is for a copy under another id."""
    session = session_id or conversation.id
    shown = dsh.prompt(session, "and now?")
    assert dsh.home.events(session)[-1]["data"]["reason"]["kind"] == "completed"
    assert f"remember the {conversation.word}" in shown
    assert '"type": "image"' in json.dumps(dsh.model.requests[-1])
    path = stored_file(dsh.home, conversation.file)
    assert str(path) in shown and path.read_bytes() == conversation.file
    children = [each for each in dsh.rows() if dsh.home.header(each).get("origin") == "subagent"]
    assert any(
        dsh.home.header(child)["parentSession"] == session
        and f"greet the {conversation.word}" in json.dumps(dsh.home.events(child))
        for child in children
    )
    return shown


def stored_image(home, data):
    return _stored(home, "objects", data)


def stored_file(home, data, name=FILE_NAME):
    return _stored(home, "files", data) / name


def _stored(home, kind, data):
    digest = hashlib.sha256(data).hexdigest()
    return home.root / "attachments/v1" / kind / digest[:2] / digest


def store_image(home, data):
    """With no dsh. Returns the part for `add_with`."""
    side = int.from_bytes(data[16:20], "big")
    reference = {"mediaType": "image/png", "width": side, "height": side, "name": "a.png"}
    return {"type": "image", "attachment": _store(stored_image(home, data), data) | reference}


def store_file(home, data, name=FILE_NAME):
    """With no dsh. Returns the part for `add_with`."""
    original, named = _stored(home, "file-objects", data), stored_file(home, data, name)
    reference = _store(original, data) | {"name": name}
    named.parent.mkdir(parents=True, exist_ok=True)
    if not named.exists():
        named.hardlink_to(original)
    return {"type": "file", "attachment": reference}


def _store(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        path.write_bytes(data)
    path.chmod(0o400)
    return {"attachmentId": f"sha256:{path.name}", "bytes": len(data)}


def add_with(home, *parts, prompt="see this", **more):
    """`home.add`, with these parts in the prompt."""
    events = turn(1, prompt, version=more.get("version", 4))
    next(data for kind, data in events if kind == "user/message")["content"] += parts
    return home.add(events=events, **more)


def files_holding(root, text):
    """Every file under `root` that has this text, plain or in a Zstandard frame anywhere inside it."""
    needle, found = text.encode(), []
    for path in root.rglob("*"):
        if path.is_file() and not path.is_symlink():
            data = path.read_bytes()
            frames = (_decoded(data[magic.start() :]) for magic in re.finditer(rb"\x28\xb5\x2f\xfd", data))
            if needle in data or any(needle in frame for frame in frames):
                found.append(path)
    return found


def _decoded(data):
    try:
        return zstandard.ZstdDecompressor().decompressobj().decompress(data)
    except zstandard.ZstdError:
        return b""
