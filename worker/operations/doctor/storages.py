"""Looks at the registry and the projection cache, and holds them against the sessions."""

import os
from collections.abc import Collection
from functools import cache, cached_property
from pathlib import Path

from dsh_steward.worker.catalog.verdicts import Verdicts
from dsh_steward.worker.core import durable, system
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.dsh import paths, projections
from dsh_steward.worker.dsh.projections import Titled
from dsh_steward.worker.dsh.registry import Registry, UnknownVersion, registry_file
from dsh_steward.worker.dsh.storage import UnreadableStorage
from dsh_steward.worker.operations.doctor.copies import Copy
from dsh_steward.worker.operations.doctor.findings import Finding, Kind, finding
from dsh_steward.worker.operations.doctor.reading import Reading

LARGE_RECORD_BYTES = 16 << 10  # a usual one has 4 KiB
OVERSIZED_CACHE_BYTES = 32 << 20


class Storages:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._file = registry_file(home.storages)
        self.findings: list[Finding] = []
        self.ungrouped: dict[str, str] = {}  # the path of the workspace that each belongs in
        self.untitled: list[str] = []
        self.stale_ids: set[str] = set()
        self.oversized: list[str] = []  # the files that make the cache so
        self.is_spoilt = False  # so that `registry` is only what is legible of it
        try:
            self.registry = Registry.read(home.storages)
            for problem in self.registry.inconsistencies():
                self.findings.append(finding(Kind.REGISTRY, self._file, None, f"it {problem}"))
        except UnreadableStorage as error:
            kind = Kind.REGISTRY_VERSION if isinstance(error, UnknownVersion) else Kind.REGISTRY
            self.is_spoilt = kind is Kind.REGISTRY
            self.registry = Registry.read_legible(home.storages) if self.is_spoilt else Registry(self._file)
            self.findings.append(finding(kind, self._file, None, f"it {error.cause}"))

    @cached_property
    def records(self) -> dict[str, os.stat_result]:
        return projections.stored_records(self._home.storages)

    @cached_property
    def _places(self) -> dict[str, Path | str]:
        """Where each id is named."""
        registered = (*self.registry.workspace_of, *self.registry.archived, *self.registry.pinned)
        cached: dict[str, Path | str] = {projections.id_of(file): file for file in self.records}
        return cached | dict.fromkeys(registered, self._file)

    @property
    def ids(self) -> set[str]:
        return set(self._places)

    def check_groups(self, copies: list[Copy]) -> None:
        registry, real_path = self.registry, cache(system.real_path)
        is_cut_short = self.is_spoilt and registry.initialized and registry.has_lost_workspaces
        for copy in copies:
            if (header := copy.header) and header.cwd and not header.origin:
                path = real_path(header.cwd) if "\0" not in header.cwd else ""
                if header.id not in registry.workspace_of and (
                    path in registry.workspace_at or (is_cut_short and os.path.isdir(path))
                ):
                    self.ungrouped[header.id] = path
        for session_id, path in self.ungrouped.items():
            cause = f"it is missing from the workspace of {path}"
            self.findings.append(finding(Kind.UNGROUPED, self._file, session_id, cause))

    def check_titles(self, copies: list[Copy], verdicts: Verdicts) -> None:
        storages = self._home.storages
        if projections.is_yet_to_be_imported(storages):
            return
        titled = {
            projections.record_file(storages, copy.id): copy.header
            for copy in copies
            if copy.header and copy.verdict and copy.verdict.has_title and not copy.verdict.problem
        }
        files = {file: stat for file, stat in self.records.items() if file in titled}
        records = Reading(verdicts, projections.titled, Titled, lambda found: not found.is_unread).of(files)
        for file, header in titled.items():
            found = records.get(file or "", Titled())
            if file and not found.is_unread and found != Titled(header.created_at, header.cwd):
                self.untitled.append(header.id)
                cause = "dsh's cache does not have this session's title"
                self.findings.append(finding(Kind.LOST_TITLE, file, header.id, cause))

    def check_ids(self, present: Collection[str], among: Collection[str] | None) -> None:
        unseen = {each for each in self._places if each not in present and (among is None or each in among)}
        self.stale_ids = unseen and unseen - self._quarantined()
        for session_id in self.stale_ids:
            place = self._places[session_id]
            self.findings.append(finding(Kind.STALE_ID, place, session_id, "no session here has this id"))

    def check_size(self) -> None:
        sizes = {
            file: stat.st_size for file, stat in self.records.items() if stat.st_size > LARGE_RECORD_BYTES
        }
        single = projections.single_file(self._home.storages)
        sizes |= {str(single): single.stat().st_size} if durable.exists(single) else {}
        if (total := sum(sizes.values())) > OVERSIZED_CACHE_BYTES:
            self.oversized = list(sizes)
            cause = f"the projection cache holds {total >> 20} MiB that dsh can work out again"
            self.findings.append(
                finding(Kind.OVERSIZED_CACHE, max(sizes, key=sizes.__getitem__), None, cause)
            )

    def _quarantined(self) -> set[str]:
        """They keep their marks, so that an undo brings them back as they were."""
        return {paths.unescape(folder.name) for folder in self._home.quarantine.glob("*/*/*")}
