"""Finds every stored copy of a session, also where dsh would not look or would trip over it."""

import os
from collections.abc import Iterator, Mapping

import msgspec
from msgspec import Struct

from dsh_steward.worker.core.errors import describe
from dsh_steward.worker.core.home import STAGING_NAME, Home
from dsh_steward.worker.dsh import paths
from dsh_steward.worker.dsh.damage import Fault
from dsh_steward.worker.dsh.header import Header
from dsh_steward.worker.dsh.paths import LogName
from dsh_steward.worker.dsh.validation.verdict import Verdict
from dsh_steward.worker.operations.doctor.findings import Finding, finding
from dsh_steward.worker.operations.doctor.logs import Examined


class StoredLog(Struct, gc=False):
    path: str
    name: LogName | None  # None for a loose log, whose name says nothing
    stamp: int = 0
    examined: Examined = msgspec.field(default_factory=Examined)


class Copy(Struct, gc=False):
    """A session's folder, a link to one, or a loose log."""

    folder: str
    named_id: str  # as its place has it
    logs: list[StoredLog]  # the one that counts comes last
    is_link: bool
    is_behind_link: bool  # its project folder is a link, so it lies outside the store
    header: Header | None = None
    verdict: Verdict | None = None
    findings: list[Finding] = []

    def take(self, examined: Mapping[str, Examined]) -> None:
        for log in self.logs:
            log.examined = examined.get(log.path, log.examined)
            if not log.examined.is_empty:  # which has replaced nothing, so the one before still counts
                self.header, self.verdict = log.examined.header, log.examined.verdict

    @property
    def id(self) -> str:
        return self.header.id if self.header else self.named_id

    @property
    def kinds(self) -> set[str]:
        return {each.kind for each in self.findings}

    def note(self, kind: str, cause: str, path: str | None = None) -> None:
        self.findings.append(finding(kind, path or self.logs[-1].path, self.id, cause))


class Walk:
    """One pass over `sessions/` that reads no log."""

    def __init__(self, home: Home) -> None:
        self.errors: list[Finding] = []
        self.linked_projects: list[str] = []
        self.copies: list[Copy] = []
        for project in self._entries(str(home.sessions)):
            if project.name != STAGING_NAME:
                if entries := self._entries(project.path):
                    self.linked_projects += [project.name] * project.is_symlink()
                self.copies += self._copies(project, entries)

    def _copies(self, project: os.DirEntry[str], entries: list[os.DirEntry[str]]) -> Iterator[Copy]:
        for entry in entries:
            names = sorted(
                filter(None, (paths.parse_log_name(each.name) for each in self._entries(entry.path)))
            )
            logs = [StoredLog(f"{entry.path}/{name}", name) for name in names]
            stem = entry.name
            if stem.endswith(paths.LOG_SUFFIXES) and entry.is_file():
                logs, stem = [StoredLog(entry.path, None)], stem.removesuffix(".zstd").removesuffix(".jsonl")
            if logs:
                folder = f"{project.name}/{entry.name}"
                yield Copy(folder, paths.unescape(stem), logs, entry.is_symlink(), project.is_symlink())

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            return sorted(os.scandir(folder), key=lambda entry: entry.name)
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            self.errors.append(finding(Fault.UNREADABLE, folder, None, describe(error)))
            return []
