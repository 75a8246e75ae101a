"""The folder of each inotify watch, packed, since a home may have 100,000 that are all idle."""

import os
from array import array

_GONE = 0


class Folders:
    """The kernel numbers watches from 1 upwards. A dictionary would take twice the room."""

    def __init__(self) -> None:
        self._paths = bytearray(b"\0")  # each ends with a NUL
        self._starts = array("I")  # by watch
        self._stale_bytes = 0

    def get(self, watch: int) -> str | None:
        start = self._starts[watch] if 0 <= watch < len(self._starts) else _GONE
        return None if start == _GONE else os.fsdecode(self._path_at(start))

    def put(self, watch: int, folder: str) -> None:
        self.remove(watch)
        self._starts.extend([_GONE] * (watch + 1 - len(self._starts)))
        self._starts[watch] = len(self._paths)
        self._paths += os.fsencode(folder) + b"\0"

    def remove(self, watch: int) -> None:
        if 0 <= watch < len(self._starts) and (start := self._starts[watch]) != _GONE:
            self._starts[watch] = _GONE
            self._stale_bytes += len(self._path_at(start)) + 1
            if self._stale_bytes > len(self._paths) // 2:
                self._pack()

    def _pack(self) -> None:
        packed = bytearray(b"\0")
        for watch, start in enumerate(self._starts):
            if start != _GONE:
                self._starts[watch] = len(packed)
                packed += self._path_at(start) + b"\0"
        self._paths, self._stale_bytes = packed, 0

    def _path_at(self, start: int) -> bytes:
        return bytes(self._paths[start : self._paths.index(0, start)])
