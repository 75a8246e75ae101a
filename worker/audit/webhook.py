"""Delivers audit records to a URL, signed and in order. It reads the file, so it cannot fall behind a cap."""

import hmac
import http.client
import time
import urllib.request
from threading import Event

import structlog

from dsh_steward.worker.audit.files import Line, Tail
from dsh_steward.worker.core import flock
from dsh_steward.worker.core.database import Database
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.state import meta

POLL_SECONDS = 0.5
TIMEOUT_SECONDS = 10
FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 300

_log = structlog.get_logger()


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would drop the body, and its 200 would pass for a delivery."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def deliver_until(stop: Event, home: Home, state: Database, url: str, secret: str) -> None:
    """Of several workers, one delivers and the rest stand by."""
    while not stop.is_set():
        with flock.claiming(home.run / "webhook.claim") as mine:
            if mine:
                _deliver(stop, home, state, url, secret)
        stop.wait(1)


def _deliver(stop: Event, home: Home, state: Database, url: str, secret: str) -> None:
    tail = Tail(home.audit, meta.get(state, "webhook_seq") or 0)
    while not stop.wait(POLL_SECONDS):
        for line in tail.read():
            pause = FIRST_PAUSE_SECONDS
            while not _post(url, secret, line):
                if stop.wait(pause):
                    return
                pause = min(pause * 2, LONGEST_PAUSE_SECONDS)
            meta.put(state, "webhook_seq", line.record.seq)
            if stop.is_set():
                return


def _post(url: str, secret: str, line: Line) -> bool:
    timestamp = str(int(time.time()))
    signature = hmac.digest(secret.encode(), timestamp.encode() + b"." + line.text, "sha256").hex()
    headers = {
        "Content-Type": "application/json",
        "X-Steward-Id": line.record.id,
        "X-Steward-Timestamp": timestamp,
        "X-Steward-Signature": f"sha256={signature}",
    }
    try:
        request = urllib.request.Request(url, line.text, headers)
        urllib.request.build_opener(_NoRedirects).open(request, timeout=TIMEOUT_SECONDS).close()
    except (OSError, ValueError, http.client.HTTPException) as error:
        # The error's own text may quote the URL, which may hold a secret.
        _log.warning(
            "webhook.retrying", seq=line.record.seq, cause=getattr(error, "code", type(error).__name__)
        )
        return False
    return True
