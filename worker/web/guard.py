"""Admits only requests that have the token and come from the panel's own page or from no page."""

import hmac
import time
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 32 << 20
MAX_UPLOAD_BYTES = 16 << 30  # written to disk as it comes
UPLOADS_PREFIX = "/api/uploads/"
ASSETS_PREFIX = "/assets/"

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_RESPONSE_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data:; "
    "base-uri 'none'; frame-ancestors 'none'",
    "referrer-policy": "no-referrer",  # the page's address holds the token
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}
_OUT_OF_DATE = """<!doctype html>
<meta name="color-scheme" content="light dark"><title>dsh-steward</title>
<p lang="en">This address is out of date. Open the panel again with <code>dsh-steward panel</code>.</p>
<p lang="zh">这个地址已失效。请运行 <code>dsh-steward panel</code> 重新打开面板。</p>"""


class Guard:
    """The token is in no cookie: a browser would send it to every other port on the same host."""

    def __init__(self, app: ASGIApp, token: str, host: str) -> None:
        self._app = app
        self._token = token.encode()
        self._host = host

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.process_time()

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                cost = f"cpu;dur={(time.process_time() - started) * 1000:.1f}"  # the panel paces itself by it
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS | {"server-timing": cost})
            await send(message)

        request = HTTPConnection(scope)
        objection = self._objection(request)
        app = _refusal(request, *objection) if objection else self._app
        await app(scope, receive, send_with_headers)

    def _objection(self, request: HTTPConnection) -> tuple[int, str] | None:
        headers = request.headers
        host = headers.get("host", "")
        local_address, _ = request.scope.get("server") or ("localhost", None)  # a Unix socket may have none
        if not self._is_ours(host, local_address):
            return 403, "this Host is not the panel's"
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return 403, "requests from other sites are refused"
        if not hmac.compare_digest(_token_in(request).encode(errors="replace"), self._token):
            return 401, "the token is missing or wrong; `dsh-steward panel` gives the address"
        if "transfer-encoding" in headers:
            return 411, "send a Content-Length"
        limit = MAX_UPLOAD_BYTES if request.scope["path"].startswith(UPLOADS_PREFIX) else MAX_BODY_BYTES
        if int(headers.get("content-length", 0)) > limit:
            return 413, f"the request is over the limit of {limit >> 20} MiB"
        return None

    def _is_ours(self, host: str, local_address: str) -> bool:
        try:
            return urlsplit(f"//{host}").hostname in (*_LOOPBACK_NAMES, self._host.lower(), local_address)
        except ValueError:
            return False


def _refusal(request: HTTPConnection, status: int, reason: str) -> Response:
    if status == 401 and "text/html" in request.headers.get("accept", ""):
        return HTMLResponse(_OUT_OF_DATE, status)
    return JSONResponse({"error": reason}, status)


def _token_in(request: HTTPConnection) -> str:
    path: str = request.scope["path"]
    if path.startswith(ASSETS_PREFIX):  # modules import each other by relative path, with no query
        return path.removeprefix(ASSETS_PREFIX).partition("/")[0]
    if path == "/":
        return request.query_params.get("token", "")
    return request.headers.get("authorization", "").removeprefix("Bearer ")
