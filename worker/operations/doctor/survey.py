"""Looks at a whole home and changes nothing. It reads every log itself, trusting no index."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from dsh_steward.worker.catalog.catalog import Progress
from dsh_steward.worker.catalog.reading import is_placed
from dsh_steward.worker.core.errors import describe
from dsh_steward.worker.core.home import STAGING_NAME, Home
from dsh_steward.worker.dsh import paths, projections
from dsh_steward.worker.dsh.damage import Fault
from dsh_steward.worker.dsh.header import Header
from dsh_steward.worker.dsh.registry import Registry, UnknownVersion, registry_file
from dsh_steward.worker.dsh.storage import UnreadableStorage
from dsh_steward.worker.host import processes
from dsh_steward.worker.operations.doctor import logs
from dsh_steward.worker.operations.doctor.findings import Finding, finding
from dsh_steward.worker.operations.doctor.logs import Examined
from dsh_steward.worker.transaction import unfinished

PROGRESS_STEP = 200
_PLAIN_SETTING = re.compile(rb"^[^#\n]*\bcompression['\"]?\s*:\s*['\"]?none\b", re.MULTILINE)


class Copy(Struct):
    """One stored copy of a session: a folder, a link to one, or a loose log."""

    folder: str
    logs: list[Examined]  # the one that counts comes last
    findings: list[Finding]
    behind_link: bool  # its project folder is a link, so it lies outside the store

    @property
    def header(self) -> Header | None:
        """An empty file has replaced nothing, so the generation before it still counts."""
        return next((log.header for log in reversed(self.logs) if not log.is_empty), None)

    @property
    def id(self) -> str:
        return self.header.id if self.header else paths.unescape(self.folder.partition("/")[2])


class Survey:
    def __init__(self, home: Home, progress: Progress | None = None) -> None:
        self._home = home
        self.general: list[Finding] = []
        self.copies: defaultdict[str, list[Copy]] = defaultdict(list)
        self.stale_ids: set[str] = set()
        self.linked_projects: list[str] = []
        self.compressed = True
        self._open = processes.open_sessions(home.root)
        folders = list(self._folders())
        for done, folder in enumerate(folders):
            if progress and done % PROGRESS_STEP == 0:
                progress(done, len(folders))
            if copy := self._read(folder):
                self.copies[copy.id].append(copy)
        self._check_doubles()
        self._check_encodings()
        self._check_projects()
        self._check_registry()
        for transaction_id in unfinished.transaction_ids(home):
            self.general.append(
                finding("unfinished", home.staging / transaction_id, None, "a change is under way")
            )

    @property
    def findings(self) -> list[Finding]:
        """The worst first."""
        own = [each for copies in self.copies.values() for copy in copies for each in copy.findings]
        order = ("fatal", "damage", "notice")
        return sorted([*self.general, *own], key=lambda each: (order.index(each.severity), each.file))

    def _folders(self) -> Iterator[str]:
        sessions = self._home.sessions
        for project in os.scandir(sessions) if sessions.is_dir() else ():
            if project.name == STAGING_NAME or not project.is_dir():
                continue
            try:
                names = sorted(os.listdir(project))
            except OSError as error:
                self.general.append(finding(Fault.UNREADABLE, project.path, None, describe(error)))
                continue
            if project.is_symlink():
                self.linked_projects.append(project.name)
            yield from (f"{project.name}/{name}" for name in names)

    def _read(self, folder: str) -> Copy | None:
        path = f"{self._home.sessions}/{folder}"
        copy = Copy(folder, [], [], behind_link=folder.partition("/")[0] in self.linked_projects)
        try:
            copy.logs = [logs.examine(f"{path}/{name}", name) for name in paths.generations(path)]
        except NotADirectoryError:
            if folder.endswith(paths.LOG_SUFFIXES):
                copy.logs = [logs.examine(path, None)]
                self._note(copy, Fault.LOOSE_LOG, path, "a log lies directly in a project folder")
        except FileNotFoundError:
            return None
        except OSError as error:
            self.general.append(finding(Fault.UNREADABLE, path, None, describe(error)))
        if not copy.logs:
            return None
        self._check_logs(copy)
        if copy.behind_link or os.path.islink(path):
            self._note(copy, "linked", path, "its folder is reached through a symbolic link")
        elif copy.header and copy.logs[-1].name and not is_placed(self._home.sessions, folder, copy.header):
            expected = paths.folder_for(copy.header.cwd, copy.header.id)
            self._note(copy, Fault.MISPLACED, copy.logs[-1].path, f"its header puts it at {expected}")
        return copy

    def _check_logs(self, copy: Copy) -> None:
        *older, current = copy.logs
        for kind, cause in current.faults.items():
            if not (kind == "torn" and copy.id in self._open):  # dsh is writing it just now
                self._note(copy, kind, current.path, cause)
        for log in older:
            # dsh leaves an older generation as it was, torn or not.
            causes = [cause for kind, cause in log.faults.items() if kind not in ("torn", Fault.OVER_LIMIT)]
            if log.header and copy.header and (log.header.id, log.header.cwd) != (copy.id, copy.header.cwd):
                causes.append("its header differs from the newest generation's")
            if causes:
                self._note(copy, "old-generation", log.path, causes[0])

    def _check_doubles(self) -> None:
        for copies in self.copies.values():
            stored = [copy for copy in copies if copy.header and not copy.behind_link]
            for copy in stored if len(stored) > 1 else ():
                other = next(each.folder for each in stored if each is not copy)
                self._note(copy, "doubled", copy.logs[-1].path, f"the same id is also stored at {other}")

    def _check_encodings(self) -> None:
        found = [(copy, log) for copies in self.copies.values() for copy in copies for log in copy.logs]
        kinds = {log.name.compressed for _, log in found if log.name}
        layers = [self._home.patch_file, *self._home.root.glob("profiles/*/cordis.patch.yml")]
        is_set_plain = any(_PLAIN_SETTING.search(layer.read_bytes()) for layer in layers if layer.is_file())
        self.compressed = kinds.pop() if len(kinds) == 1 else not is_set_plain
        for copy, log in found:
            if log.name and log.name.compressed != self.compressed:
                self._note(copy, "mixed-encoding", log.path, "plain and compressed logs are mixed")

    def _check_projects(self) -> None:
        headers = (copy.header for copies in self.copies.values() for copy in copies)
        for cwd in {paths.project_path(header.cwd) for header in headers if header and header.cwd}:
            if not os.path.isabs(cwd):
                cause = "this path is from another system, and dsh here does not list its sessions"
                self.general.append(finding("missing-project", cwd, None, cause))
            elif not os.path.isdir(cwd):
                self.general.append(
                    finding("missing-project", cwd, None, "the project folder does not exist")
                )

    def _check_registry(self) -> None:
        storages, path = self._home.storages, registry_file(self._home.storages)
        places: dict[str, Path] = {
            each.stem: each for each in projections.records_folder(storages).glob("*.json")
        }
        try:
            registry = Registry.read(storages)
            self.general += [
                finding("registry", path, None, f"it {each}") for each in registry.inconsistencies()
            ]
            places |= dict.fromkeys((*registry.workspace_of, *registry.archived, *registry.pinned), path)
        except UnreadableStorage as error:
            kind = "registry-version" if isinstance(error, UnknownVersion) else "registry"
            self.general.append(finding(kind, path, None, f"it {error.cause}"))
        # With no session in sight, a disk that is not mounted is likelier than a registry of stale ids.
        if self.copies and not any(each.kind == Fault.UNREADABLE for each in self.general):
            self.stale_ids = places.keys() - self.copies.keys() - self._open
        for session_id in self.stale_ids:
            self.general.append(finding("stale-id", places[session_id], session_id, "no session has this id"))

    @staticmethod
    def _note(copy: Copy, kind: str, path: str, cause: str) -> None:
        copy.findings.append(finding(kind, path, copy.id, cause))
