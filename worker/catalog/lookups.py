"""What can be asked of the catalog. Each row is held against its checksum."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar
from zlib import crc32

import msgspec

from dsh_steward.worker.catalog.database import CacheDatabase
from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core.database import IN_LIST, each

if TYPE_CHECKING:
    from dsh_steward.worker.catalog.reading import Detail

PAGE_IDS = 5000
_AFTER_ANY_ID = chr(0x10FFFF)

T = TypeVar("T")

# Steps from each name to the next, where DISTINCT would read the whole index.
_LOG_NAMES = """
WITH RECURSIVE names (name) AS (
    SELECT '' UNION SELECT (SELECT min(log) FROM sessions WHERE log > name) FROM names WHERE name NOT NULL
) SELECT name FROM names WHERE name > ''"""

pack = msgspec.msgpack.Encoder().encode


class Lookups(ABC):
    database: CacheDatabase

    def sessions(self) -> list[Session]:
        return self._select("")

    def id_pages(self) -> Iterator[tuple[str, str, list[str]]]:
        """For a pass in little memory: ranges that cover any id, as (after, up to, the ids in it)."""
        after, query = "", "SELECT id FROM sessions WHERE id > ? ORDER BY id LIMIT ?"
        while page := [row[0] for row in self._rows(query, after, PAGE_IDS)]:
            yield after, page[-1], page
            after = page[-1]
        yield after, _AFTER_ANY_ID, []

    def ids_among(self, ids: Iterable[str]) -> set[str]:
        return {row[0] for row in self._rows(f"SELECT id FROM sessions WHERE id {IN_LIST}", each(ids))}

    def count(self) -> int:
        return int(self._rows("SELECT count(*) FROM sessions")[0][0])

    def ids(self) -> list[str]:
        return [row[0] for row in self._rows("SELECT id FROM sessions")]

    def with_ids(self, ids: Iterable[str]) -> dict[str, list[Session]]:
        """More than one under an id is a fault that stops dsh."""
        found = defaultdict(list)
        for session in self._select(f"WHERE id {IN_LIST}", each(ids)):
            found[session.id].append(session)
        return dict(found)

    def starting_with(self, prefix: str) -> list[Session]:
        return self._select("WHERE id >= ?1 AND id < ?1 || char(1114111) LIMIT 20", prefix)

    def at(self, folders: Iterable[str]) -> list[Session]:
        return self._select(f"WHERE folder {IN_LIST}", each(folders))

    def within(self, directory: str) -> list[Session]:
        return self._select("WHERE cwd = ?1 OR (cwd >= ?1 || '/' AND cwd < ?1 || '0')", directory)

    def forks_of(self, ids: Iterable[str]) -> list[Session]:
        return self._select(f"WHERE forked_from {IN_LIST}", each(ids))

    def newest(self, count: int) -> list[Session]:
        """Of those that began empty: no fork and no subagent."""
        return self._select(
            "WHERE kind != 'subagent' AND forked_from IS NULL ORDER BY created_at DESC LIMIT ?", count
        )

    def blank_sizes(self) -> dict[str, int]:
        return dict(self._rows("SELECT id, bytes FROM sessions WHERE kind = 'blank'"))

    def top_level_ids(self) -> list[str]:
        return [row[0] for row in self._rows("SELECT id FROM sessions WHERE kind != 'subagent'")]

    def with_faults(self) -> list[Session]:
        return self._select("WHERE fault IS NOT NULL")

    def creation_times(self, ids: Iterable[str]) -> dict[str, int]:
        query = f"SELECT id, created_at FROM sessions WHERE id {IN_LIST} AND created_at IS NOT NULL"
        return dict(self._rows(query, each(ids)))

    def doubled_ids(self) -> list[str]:
        return self.database.column("SELECT id FROM sessions GROUP BY id HAVING count(*) > 1")

    def log_names(self) -> list[str]:
        return [row[0] for row in self._rows(_LOG_NAMES)]

    def encodings(self) -> set[bool]:
        """Whether logs are compressed. dsh rejects a store that has both kinds."""
        return {name.endswith(".zstd") for name in self.log_names()}

    def families(self, roots: Collection[Session]) -> dict[str, list[Session]]:
        """Each root followed by its subagent children at any depth, by the root's id."""
        children: dict[str | None, list[Session]] = {}
        parents = {root.id for root in roots}
        while parents:
            children |= {parent: [] for parent in parents}
            generation = self._select(f"WHERE parent {IN_LIST}", each(parents))
            for child in generation:
                children[child.parent].append(child)
            parents = {child.id for child in generation if child.id not in children}
        families = {root.id: [root] for root in roots}
        for family in families.values():
            seen = {family[0].folder}  # headers can name each other in a circle
            for member in family:
                family += [child for child in children[member.id] if child.folder not in seen]
                seen.update(child.folder for child in children[member.id])
        return families

    def details(self, folders: Iterable[str]) -> "dict[str, Detail]":
        from dsh_steward.worker.catalog.reading import decode_detail

        query = f"SELECT folder, detail, checksum FROM details WHERE folder {IN_LIST}"
        rows = self._rows(query, each(folders), is_sound=lambda row: row[2] == crc32(bytes(row[1])))
        return {folder: decode_detail(blob) for folder, blob, _ in rows}

    def _select(self, condition: str, *parameters: object) -> list[Session]:
        query = f"SELECT * FROM sessions {condition}"
        rows = self._rows(query, *parameters, is_sound=lambda row: row[-1] == crc32(pack(row[:-1])))
        return [Session(*row[:-1]) for row in rows]

    def _rows(
        self, query: str, *parameters: object, is_sound: Callable[[Any], bool] | None = None
    ) -> list[Any]:
        def checked() -> list[Any]:
            rows = self.database.rows(query, *parameters)
            with suppress(TypeError):
                if is_sound is None or all(map(is_sound, rows)):
                    return rows
            raise self.database.reset("a row does not match its checksum")

        return self._healed(checked)

    @abstractmethod
    def _healed(self, use: Callable[[], T]) -> T:
        """Rebuilds the catalog, and tries again, if `use` finds it damaged."""
