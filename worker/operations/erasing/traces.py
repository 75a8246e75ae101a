"""Removes the text that a session leaves outside its log: in indexes, caches and dsh's spill files."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress

from dsh_steward.worker.core import durable
from dsh_steward.worker.dsh import projections, spills
from dsh_steward.worker.state import subjects
from dsh_steward.worker.transaction.attempt import Attempt

_CACHE_RECORD = re.compile(r"(.*)\.json(?:\.bak\..*)?")


def remove_from_databases(attempt: Attempt, ids: Collection[str]) -> None:
    attempt.steward.search.erase(ids)
    attempt.catalog.database.scrub()
    subjects.forget_titles(attempt.steward.state, ids)


def remove_spills(ids: Collection[str], named_roots: Iterable[str] = ()) -> None:
    for folder in spills.folders_of(ids, named_roots):
        durable.remove(folder)


def remove_from_sidebar_cache(attempt: Attempt, ids: Collection[str]) -> None:
    """A delete took the record that dsh uses. It never again reads or writes the ones that are left.

    Those are records that it set aside as spoilt, and the single file of dsh 0.1.1 after an upgrade.
    """
    storages = attempt.home.storages
    folder = projections.records_folder(storages)
    for name in durable.listing(folder):
        if (found := _CACHE_RECORD.fullmatch(name)) and found[1] in ids:
            durable.remove(folder / name)
    with suppress(FileNotFoundError):
        keys = re.findall(
            rb'"([\w-]+)":\s*\{\s*"identity"', (storages / "session_projcache.json").read_bytes()
        )
        if held := {key.decode() for key in keys}.intersection(ids):
            with attempt.steward.registry_lock():
                attempt.steward.host.route()  # waits for a dsh that may be of that version
                projections.edit(storages, held, [])
