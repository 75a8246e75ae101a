"""`demo`: the real watcher, Redis and worker, on a scratch home."""

import shutil
import tempfile
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from dsh_steward.worker.audit.files import Tail
from dsh_steward.worker.audit.record import Record
from dsh_steward.worker.cli import options, output
from dsh_steward.worker.cli.commands.list import print_sessions
from dsh_steward.worker.core.clock import now_ms
from dsh_steward.worker.core.errors import StewardError
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.core.settings import Settings
from dsh_steward.worker.jobs import logs
from dsh_steward.worker.jobs.connection import RedisConnection
from dsh_steward.worker.operations import observe
from dsh_steward.worker.queries.listing import Listing
from dsh_steward.worker.service import components, scratch
from dsh_steward.worker.steward import Steward

LIMIT = 5
TIMEOUT_SECONDS = 30


def configure(parser: ArgumentParser) -> None:
    options.plain(parser, demo)
    parser.add_argument(
        "--keep", action="store_true", help="keep the scratch home, to try other commands on it"
    )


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
    url = getattr(arguments, "redis_url", None)
    steward = Steward(
        home, Settings(auto_archive=True, max_sessions=LIMIT, processes_visible=True, redis_url=url)
    )
    scratch.fill(steward, project)
    observe.observe(steward)
    logs.configure(verbose=False)
    _show(
        arguments,
        steward,
        f"A scratch home with {len(scratch.CONVERSATIONS)} conversations, and a limit of {LIMIT}:",
    )
    with (
        RedisConnection(steward) as connection,
        components.watching(steward, connection),
        components.working(steward, connection),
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
