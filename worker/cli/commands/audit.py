"""`audit`."""

import os
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from fnmatch import fnmatchcase

from dsh_steward.worker.audit.files import Line, Tail
from dsh_steward.worker.audit.record import Record
from dsh_steward.worker.cli import inputs, options, output
from dsh_steward.worker.core.clock import iso
from dsh_steward.worker.core.errors import StewardError
from dsh_steward.worker.queries import naming
from dsh_steward.worker.steward import Steward

FOLLOW_SECONDS = 0.1
RECONNECT_SECONDS = 1


def configure(parser: ArgumentParser) -> None:
    options.plain(parser, audit)
    parser.add_argument("--session", metavar="ID")
    parser.add_argument("--job", metavar="JOB")
    parser.add_argument("--event", metavar="NAME", help='such as "session.archived" or "move.*"')
    options.add_times(parser)
    parser.add_argument(
        "--after-seq", type=options.whole_number, default=0, metavar="SEQ", help="replay from the file"
    )
    parser.add_argument("--follow", "-f", action="store_true", help="keep printing new records")
    parser.add_argument("--group", metavar="G", help="consume the Redis stream as a member of this group")
    parser.add_argument(
        "--member", metavar="NAME", help="this member's name (default: the host's and the process id)"
    )
    parser.add_argument(
        "--takeover-seconds",
        type=options.count,
        default=30,
        metavar="N",
        help="when a member counts as dead (default: 30)",
    )


def audit(arguments: Namespace) -> None:
    steward, wanted = inputs.open_home(arguments), _filter(arguments)
    steward.audit.flush()

    def handle(line: Line) -> None:
        if wanted(line.record):
            print(
                line.text.decode() if arguments.json else _as_text(line.record), flush=bool(arguments.group)
            )

    with suppress(KeyboardInterrupt):
        if arguments.group:
            _consume(arguments, steward, handle)
            return
        tail = Tail(steward.home.audit, arguments.after_seq)
        while True:
            for line in tail.read():
                handle(line)
            if not arguments.follow:
                return
            sys.stdout.flush()
            time.sleep(FOLLOW_SECONDS)


def _filter(arguments: Namespace) -> Callable[[Record], bool]:
    since, until = inputs.moment(arguments.since), inputs.moment(arguments.until, is_end=True)
    first, last = iso(max(since or 0, 0)), "~" if until is None else iso(max(until, 0))
    session = (arguments.session or "").removeprefix(naming.ID_PREFIX)
    return lambda record: (
        first <= record.time <= last
        and (record.session_id or "").removeprefix(naming.ID_PREFIX).startswith(session)
        and (record.job or "").startswith(arguments.job or "")
        and (not arguments.event or fnmatchcase(record.event, arguments.event))
    )


def _as_text(record: Record) -> str:
    change = " → ".join(filter(None, (record.before, record.after)))
    origin = f"[{record.cause}, job {record.job}]" if record.job else f"[{record.cause}]"
    subject = record.session_id or record.outcome
    local = datetime.fromisoformat(record.time).astimezone().strftime("%Y-%m-%d %H:%M:%S")
    return output.one_line(
        "  ".join(filter(None, (local, f"{record.event:<19}", subject, change, record.reason, origin)))
    )


def _consume(arguments: Namespace, steward: Steward, handle: Callable[[Line], None]) -> None:
    import redis

    from dsh_steward.worker.audit.stream import Feed, Group
    from dsh_steward.worker.jobs.connection import RedisConnection

    def missed(first: int, last: int) -> None:
        output.note(
            f"This group fell behind: records {first} to {last} have left the stream. "
            f"`dsh-steward audit --after-seq {first - 1}` replays them from the file."
        )

    home, member = steward.home, arguments.member or f"{os.uname().nodename}-{os.getpid()}"
    with RedisConnection(steward) as connection:
        feed = Feed(connection.client, steward.namespace, home.audit, steward.settings.audit_stream_length)
        group = Group(
            connection.client, steward.namespace, arguments.group, member, arguments.takeover_seconds * 1000
        )
        while True:
            try:
                feed.catch_up(steward.audit.last_seq())
                if not group.consume(handle, missed, block=arguments.follow) and not arguments.follow:
                    return
            except redis.RedisError as error:
                if not arguments.follow:
                    raise StewardError(connection.explain(error)) from None
                time.sleep(RECONNECT_SECONDS)
                connection.revive()
