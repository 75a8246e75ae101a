"""The audit feed: a capped Redis Stream, filled from the file.

Key: `<namespace>:audit`. A record's entry id is `<seq>-0`, and its one field is `record`.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import redis

from dsh_steward.worker.audit import files
from dsh_steward.worker.audit.files import Line, Tail

BATCH_RECORDS = 500
BLOCK_MS = 1000

# Adds nothing unless the stream ends where the caller believes, so that a wipe cannot leave a gap.
_ADD_AFTER = """
local last = redis.call('XREVRANGE', KEYS[1], '+', '-', 'COUNT', 1)[1]
if (last and last[1] or '0-0') ~= ARGV[1] then return 0 end
for i = 3, #ARGV, 2 do redis.call('XADD', KEYS[1], 'MAXLEN', ARGV[2], ARGV[i], 'record', ARGV[i + 1]) end
return 1
"""


def stream_key(namespace: str) -> str:
    return f"{namespace}:audit"


def _seq_of(entry_id: bytes) -> int:
    return int(entry_id.partition(b"-")[0])


class Feed:
    def __init__(self, client: redis.Redis, namespace: str, folder: Path, length: int) -> None:
        self._client = client
        self._key = stream_key(namespace)
        self._folder = folder
        self._length = length
        self._add_after = client.register_script(_ADD_AFTER)
        self._tail = Tail(folder)

    def catch_up(self, last_seq: int) -> None:
        newest: Any = self._client.xrevrange(self._key, count=1)
        fed = _seq_of(newest[0][0]) if newest else 0
        if fed >= last_seq:
            return
        start = max(fed, last_seq - self._length)
        if self._tail.seq > start:
            self._tail = Tail(self._folder)
        self._tail.seq = start
        lines = self._tail.read()
        while batch := list(islice(lines, BATCH_RECORDS)):
            entries = [part for line in batch for part in (f"{line.record.seq}-0", line.text)]
            if not self._add_after([self._key], [f"{fed}-0", self._length, *entries]):
                return
            fed = batch[-1].record.seq


class Group:
    """One member of a consumer group. A record is acknowledged once its handler has returned."""

    def __init__(self, client: redis.Redis, namespace: str, name: str, member: str, takeover_ms: int) -> None:
        self._client = client
        self._key = stream_key(namespace)
        self._name = name
        self._member = member
        self._takeover_ms = takeover_ms

    def consume(
        self, handle: Callable[[Line], None], missed: Callable[[int, int], None], *, block: bool
    ) -> int:
        """Handle one batch and count it. `missed` gets each range of seq that the cap has dropped."""
        try:
            entries = self._taken_over(missed) or self._new(missed, block)
        except redis.ResponseError as error:
            if not any(word in str(error) for word in ("NOGROUP", "no such key", "UNBLOCKED")):
                raise
            self._create()
            return self.consume(handle, missed, block=block)
        for line in self._lines(entries):
            handle(line)
            self._client.xack(self._key, self._name, f"{line.record.seq}-0")
        return len(entries)

    def _create(self) -> None:
        try:
            self._client.xgroup_create(self._key, self._name, "0", mkstream=True)
        except redis.ResponseError as error:
            if "BUSYGROUP" not in str(error):
                raise

    def _taken_over(self, missed: Callable[[int, int], None]) -> list[Any]:
        """What this member left unacknowledged before, or else what a silent member did."""
        own: Any = self._client.xpending_range(self._key, self._name, "-", "+", BATCH_RECORDS, self._member)
        pending: Any = own or self._client.xpending_range(
            self._key, self._name, "-", "+", BATCH_RECORDS, idle=self._takeover_ms
        )
        if not pending:
            return []
        ids = [entry["message_id"] for entry in pending]
        oldest: Any = self._client.xrange(self._key, count=1)
        if dropped := [
            entry_id for entry_id in ids if not oldest or _seq_of(entry_id) < _seq_of(oldest[0][0])
        ]:
            missed(_seq_of(dropped[0]), _seq_of(dropped[-1]))
            self._client.xack(self._key, self._name, *dropped)
        claimed: Any = self._client.xclaim(
            self._key, self._name, self._member, 0 if own else self._takeover_ms, ids
        )
        return list(claimed)

    def _new(self, missed: Callable[[int, int], None], block: bool) -> list[Any]:
        with self._client.pipeline() as together:
            together.xinfo_groups(self._key)
            together.xreadgroup(self._name, self._member, {self._key: ">"}, BATCH_RECORDS)
            groups, streams = together.execute()
        delivered = next(
            group["last-delivered-id"] for group in groups if group["name"] == self._name.encode()
        )
        entries: list[Any] = streams[0][1] if streams else []
        if entries and _seq_of(entries[0][0]) > _seq_of(delivered) + 1:
            missed(_seq_of(delivered) + 1, _seq_of(entries[0][0]) - 1)
        if block and not entries:
            self._client.xread({self._key: delivered}, count=1, block=BLOCK_MS)
        return entries

    @staticmethod
    def _lines(entries: list[Any]) -> Iterator[Line]:
        for _, fields in entries:
            if fields and (record := files.parse(fields[b"record"])):
                yield Line(record, fields[b"record"])
