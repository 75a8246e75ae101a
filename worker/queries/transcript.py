"""Reads what was said in a session."""

from collections.abc import Iterator
from contextlib import contextmanager

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.dsh import header, messages, paths
from dsh_steward.worker.dsh.log import Log
from dsh_steward.worker.dsh.messages import Message, Render


@contextmanager
def opened(home: Home, session: Session, version: int | None = None) -> Iterator[Log]:
    """The current log, or the older generation that stays beside it after an upgrade."""
    name = session.log_name if version is None else paths.LogName(version, session.log_name.compressed)
    path = home.sessions / session.folder / str(name)
    if not path.is_file():
        raise Refusal(session.problem or f"{session.id} no longer has a version {name.version} log")
    with Log(path) as log:
        header.read(log, name)
        yield log


def read(
    home: Home,
    session: Session,
    first: int,
    last: int | None,
    count: int | None,
    render: Render = messages.text_of,
) -> Iterator[Message]:
    """The messages with a seq from `first` to `last`, or only the final `count` of them."""
    with opened(home, session) as log:
        if count is None:
            yield from messages.between(log, first, last, render)
        else:
            found = messages.latest(log, count, last, render)
            yield from (message for message in found if message.seq >= first)
