"""Serves the panel on its port, and the same API to the bridge on an owner-only socket."""

import asyncio
import os
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import uvicorn

from dsh_steward.worker.core import durable, sockets
from dsh_steward.worker.core.errors import StewardError
from dsh_steward.worker.jobs import presence
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.web import address, app
from dsh_steward.worker.web.bundles import Bundles

SHUTDOWN_SECONDS = 2


class _Server(uvicorn.Server):
    """uvicorn's own wakes ten times a second, which would be a quarter of an idle `run`'s work."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stopping = threading.Event()

    async def main_loop(self) -> None:
        await asyncio.to_thread(self.stopping.wait)
        self.should_exit = True


@contextmanager
def serving(steward: Steward) -> Iterator[None]:
    home, host, port = steward.home, steward.settings.panel_host, steward.settings.panel_port
    token, link = secrets.token_urlsafe(24), home.run / "api.sock"
    with ExitStack() as stack:
        try:
            public = socket.create_server(
                (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
            )
        except OSError as error:
            raise StewardError(f"the panel cannot listen on {host}:{port}: {error.strerror}") from None
        stack.enter_context(public)
        public.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # accepted connections inherit it
        path = sockets.reserve(link)
        stack.callback(sockets.release, link)
        private = stack.enter_context(socket.create_server(path, family=socket.AF_UNIX))
        os.chmod(path, durable.PRIVATE_FILE)
        bundles = Bundles(home)
        stack.callback(bundles.clear)
        config = uvicorn.Config(
            app.build(steward, token, bundles),
            lifespan="off",
            ws="none",
            log_level="error",
            access_log=False,  # addresses hold the token
            proxy_headers=False,
            date_header=False,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        server = _Server(config)
        thread = threading.Thread(target=server.run, args=([public, private],), name="panel", daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(server.stopping.set)
        address.publish(home, host, public.getsockname()[1], token)
        stack.callback(address.file_of(home).unlink, missing_ok=True)
        stack.enter_context(presence.announced(home, "panel"))
        yield
