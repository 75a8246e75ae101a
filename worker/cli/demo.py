"""`demo`: the real watcher, Redis and worker, on a scratch home."""

import shutil
import tempfile
import time
from argparse import Namespace
from pathlib import Path

from worker.audit.files import Tail
from worker.audit.record import Record
from worker.cli import output
from worker.cli.reading import print_sessions
from worker.core.clock import now_ms
from worker.core.errors import StewardError
from worker.core.home import Home
from worker.core.settings import Settings
from worker.jobs import logs
from worker.jobs.connection import RedisConnection
from worker.operations import observe
from worker.operations.listing import Listing
from worker.operations.steward import Steward
from worker.service import parts, scratch

LIMIT = 5
TIMEOUT_SECONDS = 30


def demo(arguments: Namespace) -> None:
    root = Path(tempfile.mkdtemp(prefix="dsh-steward-demo-")).resolve()
    try:
        _play(arguments, root)
    finally:
        if not arguments.keep:
            shutil.rmtree(root)


def _play(arguments: Namespace, root: Path) -> None:
    home, project = Home(root / "home"), root / "shop"
    project.mkdir()
    # No dsh can know of a home that was made a moment ago.
    steward = Steward(home, Settings(auto_archive=True, max_sessions=LIMIT, processes_visible=True))
    scratch.fill(steward, project)
    observe.observe(steward)
    logs.configure(verbose=False)
    _show(
        arguments,
        steward,
        f"A scratch home with {len(scratch.CONVERSATIONS)} conversations, and a limit of {LIMIT}:",
    )
    with (
        RedisConnection(home, getattr(arguments, "redis_url", None)) as connection,
        parts.watching(steward, connection),
        parts.working(steward, connection),
    ):
        started = time.monotonic()
        scratch.add_session(steward, project, "A new session", now_ms())
        tail = Tail(home.audit)
        archived: list[Record] = []
        while not archived:
            if time.monotonic() - started > TIMEOUT_SECONDS:
                raise StewardError(f"nothing was archived within {TIMEOUT_SECONDS} seconds")
            time.sleep(0.005)
            archived = [line.record for line in tail.read() if line.record.event == "session.archived"]
        elapsed_ms = round((time.monotonic() - started) * 1000)
    if arguments.json:
        output.as_json(
            {"home": str(home.root) if arguments.keep else None, "archived": archived, "ms": elapsed_ms}
        )
        return
    _show(
        arguments,
        steward,
        f"A session was created. {elapsed_ms} ms later, through the watcher, Redis and a worker:",
    )
    print("The audit says why:")
    output.table(
        ("EVENT", "SESSION", "CAUSE", "REASON"),
        [(r.event, r.session_id, r.cause, r.reason) for r in archived],
    )
    if arguments.keep:
        print(f"\nTry: dsh-steward --home {home.root} undo {archived[0].job}")
    print("\nFor your own dsh: dsh-steward run --auto-archive")


def _show(arguments: Namespace, steward: Steward, caption: str) -> None:
    if not arguments.json:
        listing = Listing(steward)
        rows = listing.rows()
        print(caption)
        print_sessions(listing, rows, rows)
        print()
