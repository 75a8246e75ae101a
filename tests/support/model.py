"""A stand-in for the model's endpoint, on loopback.

A prompt that ends in `CALL name {json}` gets that tool call, and one with `HOLD` waits for `release`.
One with `STREAM` keeps its agent at work until then, and its requests are not kept.
"""

import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REPLY = "Noted."
STREAMED_WORDS = 10
WORD_SECONDS = 0.1


def texts(request):
    """Every piece of text that a request shows the model."""

    def walk(content):
        if isinstance(content, str):
            yield content
        for part in content if isinstance(content, list) else ():
            yield from walk(part.get("text") or part.get("content"))

    return [*walk(request.get("system")), *walk(request["messages"])]


class Model(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.release = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def seen(self):
        return "\n".join(texts(self.requests[-1]))

    def last_tool_result(self):
        parts = [part for message in self.requests[-1]["messages"] for part in message["content"]]
        results = [part for part in parts if isinstance(part, dict) and part["type"] == "tool_result"]
        return "".join(texts({"messages": results[-1:]}))

    def handle_error(self, request, client_address):
        """dsh hangs up when it is stopped."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if "STREAM" in "".join(texts({"messages": request["messages"][:1]})):
            self._keep_working()
            return
        self.server.requests.append(request)
        replied = max(
            (i for i, each in enumerate(request["messages"]) if each["role"] == "assistant"), default=-1
        )
        asked = "\n".join(
            texts(
                {"messages": [each for each in request["messages"][replied + 1 :] if each["role"] == "user"]}
            )
        )
        if "HOLD" in asked:
            self.server.release.wait(120)
        call = re.search(r"^CALL (\w+) (\{.*\})$", asked, re.MULTILINE)
        self._reply([] if call else [REPLY], call and call.groups())

    def _keep_working(self):
        """Words come slowly, and then a tool call leads to the next step, so the log grows all along."""
        words = ("word " for _ in range(STREAMED_WORDS) if not self.server.release.wait(WORD_SECONDS))
        is_over = self.server.release.is_set()
        self._reply(
            [REPLY] if is_over else words, not is_over and ("none", json.dumps({"n": uuid.uuid4().hex}))
        )

    def _reply(self, words, call):
        usage = {"input_tokens": 1, "output_tokens": 1}
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self._send(
            "message_start", message={"id": "reply", "role": "assistant", "content": [], "usage": usage}
        )
        if words:
            self._block(
                0, {"type": "text", "text": ""}, ({"type": "text_delta", "text": word} for word in words)
            )
        if call:
            block = {"type": "tool_use", "id": f"call_{uuid.uuid4().hex[:12]}", "name": call[0], "input": {}}
            self._block(int(bool(words)), block, [{"type": "input_json_delta", "partial_json": call[1]}])
        self._send("message_delta", delta={"stop_reason": "tool_use" if call else "end_turn"}, usage=usage)
        self._send("message_stop")

    def _block(self, index, block, deltas):
        self._send("content_block_start", index=index, content_block=block)
        for delta in deltas:
            self._send("content_block_delta", index=index, delta=delta)
        self._send("content_block_stop", index=index)

    def _send(self, kind, **fields):
        self.wfile.write(f"event: {kind}\ndata: {json.dumps({'type': kind} | fields)}\n\n".encode())

    def log_message(self, *_):
        pass
