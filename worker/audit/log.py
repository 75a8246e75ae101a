"""Writes the audit.

An event enters the outbox in the same transaction that completes its change. `flush` then numbers
it and appends it to the file, and can be repeated after a crash at any point without a double.
"""

import json
import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from dsh_steward.worker.audit import files
from dsh_steward.worker.audit.record import VERSION, Event, Record
from dsh_steward.worker.core import durable, flock
from dsh_steward.worker.core.clock import iso, now_ms
from dsh_steward.worker.core.database import Database
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.state import meta, outbox

_LAST_LINE_BYTES = 1 << 17


class AuditLog:
    def __init__(self, home: Home, state: Database, home_id: str, file_bytes: int) -> None:
        self._home = home
        self._state = state
        self._home_id = home_id
        self._file_bytes = file_bytes

    def add(self, events: Iterable[Event]) -> None:
        stamp = {"time": iso(now_ms()), "home": self._home_id}
        rows = [(os.urandom(16).hex(), json.dumps(stamp | msgspec.structs.asdict(event))) for event in events]
        if rows:
            outbox.add(self._state, rows)

    def add_while_new(self, scope: str, standing: dict[str, Event]) -> None:
        """Audit each standing condition once, and again only if it clears and comes back."""
        if outbox.alarms(self._state, scope) == standing.keys():
            return
        with self._state.transaction():
            raised = outbox.alarms(self._state, scope)
            outbox.set_alarms(self._state, scope, standing)
            self.add(event for key, event in standing.items() if key not in raised)

    def last_seq(self) -> int:
        return int(meta.get(self._state, "audit_seq") or 0)

    def flush(self) -> None:
        if outbox.is_empty(self._state):
            return
        with flock.holding(self._home.run / "audit.lock"):
            if not (rows := outbox.pending(self._state)):
                return
            segment = next(reversed(files.segments(durable.make_directory(self._home.audit))), None)
            last = _last_record(segment) if segment else None
            seq = max(self.last_seq(), last.seq if last else 0)
            written = next((index + 1 for index, row in enumerate(rows) if last and row.id == last.id), 0)
            if segment and written:
                durable.sync(segment)  # the attempt that wrote them may have failed just there
                self._settle(rows[written - 1].position, seq)
            if rows := rows[written:]:
                if segment is None or segment.stat().st_size >= self._file_bytes:
                    self._settle(0, seq, durable=True)  # a new file cannot show how far the last one got
                    segment = files.segment_path(self._home.audit, seq + 1)
                _append(segment, rows, seq + 1)
                self._settle(rows[-1].position, seq + len(rows))

    def _settle(self, position: int, seq: int, *, durable: bool = False) -> None:
        with self._state.transaction(durable=durable):
            outbox.remove_up_to(self._state, position)
            meta.put(self._state, "audit_seq", seq)


def _append(segment: Path, rows: list[outbox.Pending], first_seq: int) -> None:
    import structlog

    is_new = not durable.exists(segment)
    renderer = structlog.processors.JSONRenderer(separators=(",", ":"))
    render = structlog.wrap_logger(structlog.ReturnLogger(), [renderer], structlog.BoundLogger).bind(
        version=VERSION
    )
    with open(segment, "a", encoding="ascii", opener=durable.private) as file:
        for seq, (_, record_id, fields) in enumerate(rows, first_seq):
            file.write(render.msg(seq=seq, id=record_id, **json.loads(fields)) + "\n")
    durable.sync(segment)
    if is_new:
        durable.sync(segment.parent)


def _last_record(segment: Path) -> Record | None:
    """Also cuts off half a line left by a crash, whose record is still in the outbox."""
    with segment.open("r+b") as file:
        start = file.seek(max(segment.stat().st_size - _LAST_LINE_BYTES, 0))
        whole, newline, torn = file.read().rpartition(b"\n")
        if torn:
            file.truncate(start + len(whole) + len(newline))
    return files.parse(whole.rpartition(b"\n")[2])
