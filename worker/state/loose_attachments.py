"""The attachments of erased sessions. Their logs are gone, so only this says what is left to free."""

from collections.abc import Collection

from dsh_steward.worker.core.database import IN_LIST, Database, each


def digests(state: Database) -> set[str]:
    return set(state.column("SELECT digest FROM loose_attachments"))


def add(state: Database, new: Collection[str]) -> None:
    if new:
        state.run("INSERT OR IGNORE INTO loose_attachments SELECT value FROM json_each(?)", each(new))


def drop(state: Database, settled: Collection[str]) -> None:
    if settled:
        state.run(f"DELETE FROM loose_attachments WHERE digest {IN_LIST}", each(settled))
