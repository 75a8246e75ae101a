"""A stand-in for the model's endpoint, on loopback.

A prompt that ends in `CALL name {json}` gets that tool call, and one with `HOLD` waits for `release`.
"""

import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REPLY = "Noted."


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
        if call := re.search(r"^CALL (\w+) (\{.*\})$", asked, re.MULTILINE):
            block = {"type": "tool_use", "id": f"call_{uuid.uuid4().hex[:12]}", "name": call[1], "input": {}}
            delta, reason = {"type": "input_json_delta", "partial_json": call[2]}, "tool_use"
        else:
            block, delta, reason = (
                {"type": "text", "text": ""},
                {"type": "text_delta", "text": REPLY},
                "end_turn",
            )
        usage = {"input_tokens": 1, "output_tokens": 1}
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for kind, fields in {
            "message_start": {"message": {"id": "reply", "role": "assistant", "content": [], "usage": usage}},
            "content_block_start": {"index": 0, "content_block": block},
            "content_block_delta": {"index": 0, "delta": delta},
            "content_block_stop": {"index": 0},
            "message_delta": {"delta": {"stop_reason": reason}, "usage": usage},
            "message_stop": {},
        }.items():
            self.wfile.write(f"event: {kind}\ndata: {json.dumps({'type': kind} | fields)}\n\n".encode())

    def log_message(self, *_):
        pass
