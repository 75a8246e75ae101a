"""Finds every stored copy of a session, also where dsh would not look or would trip over it."""

import os
from collections.abc import Iterator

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

_UNREAD = Examined()


class StoredLog(Struct, gc=False):
    path: str
    name: LogName | None  # None for a loose log, whose name says nothing
    stamp: int = 0
    examined: Examined = msgspec.field(default_factory=lambda: _UNREAD)


class Copy(Struct, gc=False):
    """A session's folder, a link to one, or a loose log."""

    folder: str
    logs: list[StoredLog]  # the one that counts comes last
    is_link: bool
    is_behind_link: bool  # its project folder is a link, so it lies outside the store
    findings: list[Finding] = []

    @property
    def current(self) -> Examined:
        """An empty file has replaced nothing, so the generation before it still counts."""
        return next((log.examined for log in reversed(self.logs) if not log.examined.is_empty), _UNREAD)

    @property
    def header(self) -> Header | None:
        return self.current.header

    @property
    def verdict(self) -> Verdict | None:
        return self.current.verdict

    @property
    def named_id(self) -> str:
        """As its place has it."""
        name = self.folder.partition("/")[2]
        return paths.unescape(
            name if self.logs[-1].name else name.removesuffix(".zstd").removesuffix(".jsonl")
        )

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
            if entry.name.endswith(paths.LOG_SUFFIXES) and entry.is_file():
                logs = [StoredLog(entry.path, None)]
            if logs:
                yield Copy(f"{project.name}/{entry.name}", logs, entry.is_symlink(), project.is_symlink())

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            return sorted(os.scandir(folder), key=lambda entry: entry.name)
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            self.errors.append(finding(Fault.UNREADABLE, folder, None, describe(error)))
            return []
