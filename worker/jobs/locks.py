"""Per-id Redis locks, which order our own workers. dsh's lease is what makes a write safe.

Keys: `<namespace>:lock:<name>`. A set is taken in sorted order inside one script, all or none,
so no two workers can each hold a part of what the other needs.
"""

import os
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

import redis

from dsh_steward.worker.core.errors import Contended

EXPIRY_MS = 5000
RENEW_SECONDS = 1.0
WAIT_SECONDS = 0.25
POLL_SECONDS = 0.005

_ACQUIRE = """
for _, key in ipairs(KEYS) do if redis.call('EXISTS', key) == 1 then return 0 end end
for _, key in ipairs(KEYS) do redis.call('SET', key, ARGV[1], 'PX', ARGV[2]) end
return 1
"""
# With a time of 0 this releases. Either way it counts the keys that were still ours.
_EXTEND = """
local ours = 0
for _, key in ipairs(KEYS) do
    if redis.call('GET', key) == ARGV[1] then ours = ours + redis.call('PEXPIRE', key, ARGV[2]) end
end
return ours
"""


class RedisLocks:
    """The locks of one task."""

    def __init__(self, client: redis.Redis, namespace: str) -> None:
        self._namespace = namespace
        self._acquire = client.register_script(_ACQUIRE)
        self._extend = client.register_script(_EXTEND)
        self._token = os.urandom(16).hex()
        self._keys: list[str] = []

    @contextmanager
    def hold(self, names: Collection[str]) -> Iterator[None]:
        keys = sorted({f"{self._namespace}:lock:{name}" for name in names})
        deadline = time.monotonic() + WAIT_SECONDS
        while not self._acquire(keys, [self._token, EXPIRY_MS]):
            if time.monotonic() > deadline:
                raise Contended("another job holds the lock")
            time.sleep(POLL_SECONDS)
        outer, self._keys = self._keys, self._keys + keys
        released = threading.Event()
        threading.Thread(target=self._renew, args=(keys, released), name="lock-renewal", daemon=True).start()
        try:
            yield
        finally:
            released.set()
            self._keys = outer
            with suppress(redis.RedisError):  # they expire
                self._extend(keys, [self._token, 0])

    def confirm(self) -> None:
        if self._extend(self._keys, [self._token, EXPIRY_MS]) != len(self._keys):
            raise Contended("a lock was lost")

    def _renew(self, keys: list[str], released: threading.Event) -> None:
        while not released.wait(RENEW_SECONDS):
            with suppress(redis.RedisError):  # `confirm` decides, just before the commit
                self._extend(keys, [self._token, EXPIRY_MS])
