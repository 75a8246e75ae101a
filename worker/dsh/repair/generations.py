"""An upgrade stores the whole past in one frame. If that goes bad, the older log still has what was said."""

from collections.abc import Iterator

from dsh_steward.worker.dsh import compose
from dsh_steward.worker.dsh.log import Log
from dsh_steward.worker.dsh.repair import messages
from dsh_steward.worker.dsh.repair.changes import Changes
from dsh_steward.worker.dsh.repair.salvage import salvaged_rows
from dsh_steward.worker.dsh.validation.flaw import Row
from dsh_steward.worker.dsh.validation.shapes import member


def only_in(older: str, log: Log, version: int, changes: Changes) -> Iterator[Row]:
    """Rows of `version` for the prompts and replies that the older log alone has, and its title."""
    present = set(map(_identity, salvaged_rows(log, Changes())))
    with Log(older) as opened:
        for row in salvaged_rows(opened, Changes()):
            if (identity := _identity(row)) and identity not in present:
                for kind, data, placement in _events_for(row, version):
                    yield {"type": kind, "seq": 0, "time": row.get("time"), "data": data} | placement
                    if placement:
                        changes.note("took from the older log", kind)


def _identity(row: Row) -> str | None:
    """An upgrade keeps each message's id."""
    if row.get("type") == "session/title":
        return "the title"
    message = messages.message_in(row) if row.get("type") in messages.SPOKEN else None
    is_spoken = row.get("surfaceOp") == "append" and member(member(message, "source"), "kind") in (
        "user",
        "model",
    )
    return repr(member(message, "id")) if is_spoken else None


def _events_for(row: Row, version: int) -> Iterator[tuple[str, Row, Row]]:
    kind, placement = row["type"], {"surfaceOp": "append"}
    if kind == "session/title":
        yield kind, compose.title(member(row.get("data"), "title")).data, {}
    elif (message := messages.plain(kind, messages.message_in(row), version, {}))["content"]:
        if kind == "user/message":
            yield "turn/start", {}, {}
        yield kind, message if kind == "user/message" else {"message": message, "stream": []}, placement
