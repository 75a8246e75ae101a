"""Reads what the user gives a command: the home, ids, places, times and confirmations."""

import atexit
import gc
import os
import re
import stat
import sys
from argparse import Namespace
from datetime import datetime, timedelta

from dsh_steward.worker.catalog.scan import Depth
from dsh_steward.worker.cli import output
from dsh_steward.worker.cli.opening import open_home as open_home
from dsh_steward.worker.core import durable
from dsh_steward.worker.core.clock import now_ms
from dsh_steward.worker.core.errors import Refusal, UsageError
from dsh_steward.worker.dsh.paths import is_windows_path
from dsh_steward.worker.jobs import presence
from dsh_steward.worker.queries.filters import UNGROUPED, age_ms
from dsh_steward.worker.steward import Steward

MAX_INPUT_BYTES = 16 << 20

_BETWEEN_COMMAS = re.compile(r"[^,，]+")
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_SHORT_PREFIX = re.compile(r"[0-9a-f]{1,7}", re.IGNORECASE)
_ID_IN_TEXT = re.compile(r"[^\s,;，；、\"'“”‘’\[\]\ufeff\u200b\x1a]+")


def open_current(arguments: Namespace, depth: Depth, *, trust_run: bool = False) -> Steward:
    """With `trust_run`, the home is not scanned while `run` keeps up with it."""
    gc.disable()  # a short process that makes many small objects and no cycles
    atexit.register(gc.freeze)  # or Python would still go over them all, several times, as it exits
    steward = open_home(arguments)
    if not (trust_run and presence.is_following(steward.home)):
        with output.progress("Reading sessions") as update:
            steward.catalog.refresh(depth, update)
    return steward


def ids(arguments: Namespace) -> list[str]:
    """Empty if they were to come from a pipe, and it held none."""
    words = [word for word in arguments.ids if word != "-"]
    given = [name for word in words for name in _BETWEEN_COMMAS.findall(word) or [word]]
    if given and "-" not in arguments.ids:
        return given
    if sys.stdin is None or not (arguments.ids or is_piped()):
        raise UsageError("give at least one ID, or pipe them in" + ", or give --all" * ("all" in arguments))
    data = sys.stdin.buffer.read(MAX_INPUT_BYTES + 1)
    if len(data) > MAX_INPUT_BYTES:
        raise UsageError(f"standard input is over the limit of {MAX_INPUT_BYTES >> 20} MiB")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError("standard input is not UTF-8 text; save the list of ids as UTF-8") from None
    if "\0" in text:
        raise UsageError("standard input holds NUL bytes; save the list of ids as UTF-8")
    return given + _ids_in(text)


def is_piped() -> bool:
    """Whether standard input is a pipe or a file, and not a terminal or /dev/null."""
    return sys.stdin is not None and not stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode)


def _ids_in(text: str) -> list[str]:
    found = []
    for number, line in enumerate(_COLOUR.sub("", text).splitlines(), 1):
        words = _ID_IN_TEXT.findall(line.partition("#")[0])
        # A stray "14" or "face" from a heading or a second column would name some session by its prefix.
        if stray := next(filter(_SHORT_PREFIX.fullmatch, words), None):
            raise UsageError(
                f"line {number} of standard input has {stray!r}, which may or may not be meant as an id; "
                "give only ids, each with at least 8 characters"
            )
        found += words
    return found


def place(steward: Steward, text: str) -> str:
    """An absolute path for a path, since a job refuses any other. A workspace's id or title stays."""
    from dsh_steward.worker.queries.listing import Listing

    if not text:
        raise UsageError("the directory is empty text")
    if is_windows_path(text) or os.path.isabs(text):
        return text
    path, workspaces = os.path.abspath(os.path.expanduser(text)), Listing(steward).registry.workspaces
    named = [workspace.path for key, workspace in workspaces.items() if text in (key, workspace.title)]
    if named and os.path.isdir(path) and named != [os.path.realpath(path)]:
        raise UsageError(
            f"{text!r} is both a directory here and the workspace at {named[0]}; write ./{text} or that path"
        )
    return text if named or (text == UNGROUPED and not os.path.isdir(path)) else path


def target_place(steward: Steward, text: str) -> str:
    """A `place` that must exist. A bare name may have been meant as either kind."""
    found = place(steward, text)
    if found != text and "/" not in text and not durable.exists(found):
        raise Refusal(f"{text!r} is neither a directory here nor a workspace's id or title")
    return found


def moment(text: str | None, *, is_end: bool = False) -> int | None:
    """In epoch milliseconds. A time with no zone is local."""
    if text is None:
        return None
    if (age := age_ms(text)) is not None:
        return now_ms() - age
    try:
        parsed = datetime.fromisoformat(text.strip())
        if is_end and len(text.strip()) <= len("2000-01-01"):
            parsed += timedelta(days=1, milliseconds=-1)
        return round(parsed.timestamp() * 1000)
    except (ValueError, OverflowError):
        raise UsageError(
            f"{text!r} is not a time; write 2027-01-31, 2027-01-31T09:30 or an age such as 7d"
        ) from None


def confirm(arguments: Namespace, question: str) -> None:
    if arguments.yes or arguments.dry_run:
        return
    print(
        f"{output.one_line(question)} [y/N] ",
        end="" if sys.stdin.isatty() else "\n",
        file=sys.stderr,
        flush=True,
    )
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise Refusal("not confirmed, so nothing was changed; --yes confirms")
