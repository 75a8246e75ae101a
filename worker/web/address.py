"""Where the panel of a home is, for `dsh-steward panel` and the bridge."""

import html
import json
from pathlib import Path

from dsh_steward.worker.core import durable
from dsh_steward.worker.core.errors import StewardError
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.jobs import presence


def file_of(home: Home) -> Path:
    return home.run / "panel.json"


def publish(home: Home, host: str, port: int, token: str) -> None:
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://{f'[{reachable}]' if ':' in reachable else reachable}:{port}/?token={token}"
    durable.replace_file(file_of(home), json.dumps({"url": url, "token": token}).encode(), synced=False)


def launcher(home: Home, url: str) -> Path:
    """A private page that leads to the panel. Other users can read a browser's command line."""
    path = home.run / "panel.html"
    durable.replace_file(
        path, f'<meta http-equiv="refresh" content="0;url={html.escape(url)}">'.encode(), synced=False
    )
    return path


def read(home: Home) -> dict[str, str]:
    if not presence.count(home, "panel") or not file_of(home).exists():
        raise StewardError("the panel is served by `dsh-steward run`, which is not running for this home")
    address: dict[str, str] = json.loads(file_of(home).read_bytes())
    return address
