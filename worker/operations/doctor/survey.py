"""Looks at a home and changes nothing of dsh's. It reads each log that it has no verdict on."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator

from dsh_steward.worker.catalog.catalog import Progress
from dsh_steward.worker.catalog.reading import is_placed
from dsh_steward.worker.catalog.scan import stamp_of
from dsh_steward.worker.catalog.verdicts import Verdicts
from dsh_steward.worker.core.errors import Refusal, describe
from dsh_steward.worker.dsh import layers, paths
from dsh_steward.worker.dsh.damage import BODY_FAULTS, Fault
from dsh_steward.worker.host import processes
from dsh_steward.worker.operations.doctor import logs
from dsh_steward.worker.operations.doctor.copies import Copy, Walk
from dsh_steward.worker.operations.doctor.diagnosis import Diagnosis
from dsh_steward.worker.operations.doctor.findings import Finding, Kind, finding, first_damage
from dsh_steward.worker.operations.doctor.kin import Kin
from dsh_steward.worker.operations.doctor.logs import Examined
from dsh_steward.worker.operations.doctor.reading import if_storable
from dsh_steward.worker.operations.doctor.storages import Storages
from dsh_steward.worker.queries import naming
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.transaction import unfinished

# What `list` shows from here. The catalog sees for itself what is wrong with a header or a place.
_LISTED = {*BODY_FAULTS, Kind.ZERO_TAIL, Kind.MISSING_PRESET, Kind.MISSING_ATTACHMENT}
_SEVERITIES = ("fatal", "damage", "notice")


class Survey:
    """With `names` it reports on those sessions alone, and reads only them and their next of kin."""

    def __init__(
        self,
        steward: Steward,
        progress: Progress | None = None,
        *,
        names: Collection[str] = (),
        is_upgrading: bool = False,
    ) -> None:
        self._home = steward.home
        self._verdicts = Verdicts(steward.home)
        self._open = processes.open_sessions(self._home.root)
        self.walk = Walk(self._home)
        log_names = {log.name for copy in self.walk.copies for log in copy.logs if log.name}
        self.diagnosis = Diagnosis(steward, map(str, log_names), is_upgrading=is_upgrading)
        self.compressed = self._is_compressed({name.compressed for name in log_names})
        self.general = list(self.walk.errors)
        self.storages = Storages(self._home)
        ids = {copy.named_id for copy in self.walk.copies} | self.storages.ids if names else set()
        self.named = {name: [name] if name in ids else naming.matching(name, ids) for name in names}
        self.copies: dict[str, list[Copy]] = {}  # those that it reports on, by id
        self._read: defaultdict[str, list[Copy]] = defaultdict(list)
        self.kin = Kin(self._read)
        self._examine_all(progress)
        for copies in self.copies.values():
            self._check(copies)
        self._check_home()
        with if_storable():
            self._remember()

    @property
    def findings(self) -> list[Finding]:
        """The worst first."""
        own = (each for copies in self.copies.values() for copy in copies for each in copy.findings)
        found = [*self.general, *self.storages.findings, *own]
        return sorted(found, key=lambda each: (_SEVERITIES.index(each.severity), each.file))

    @property
    def chosen_ids(self) -> set[str]:
        return {ids[0] for ids in self.named.values() if len(ids) == 1}

    def unclear_names(self) -> Iterator[tuple[str, Refusal]]:
        for name, ids in self.named.items():
            if len(ids) != 1:
                yield name, Refusal(f"{name!r} begins the id of {len(ids) or 'no'} sessions")

    def neighbours_of(self, copy: Copy) -> Iterator[Examined]:
        """The other logs of its project folder, each read when it is asked for."""
        project = copy.folder.partition("/")[0] + "/"
        for other in self.walk.copies:
            if other.folder.startswith(project):
                newest = other.logs[-1]
                yield newest.examined if newest.stamp else logs.examine(newest.path)

    def _examine_all(self, progress: Progress | None) -> None:
        chosen = self.chosen_ids
        copies = [copy for copy in self.walk.copies if not self.named or copy.named_id in chosen]
        self._examine(copies, progress)
        self.copies = dict(self._read)
        if self.named:
            kin = {key for copy in copies if copy.verdict for key in copy.verdict.children}
            kin |= {copy.header.parent_session or "" for copy in copies if copy.header}
            self._examine([copy for copy in self.walk.copies if copy.named_id in kin - chosen], None)

    def _examine(self, copies: list[Copy], progress: Progress | None) -> None:
        files = {}
        for log in (log for copy in copies for log in copy.logs):
            try:
                files[log.path] = os.stat(log.path)
                log.stamp = stamp_of(files[log.path])
            except OSError as error:
                log.examined = Examined({Fault.UNREADABLE: describe(error)})
        examined = logs.examine_all(self._verdicts, files, progress)
        for copy in copies:
            copy.take(examined)
            self._read[copy.id].append(copy)

    def _check(self, copies: list[Copy]) -> None:
        stored = [copy for copy in copies if copy.header and not copy.is_behind_link]
        for copy in copies:
            self._check_place(copy)
            self._check_logs(copy)
            if copy.verdict and not copy.verdict.problem and (disputed := self.kin.disputed_children(copy)):
                copy.note(
                    Fault.BAD_EVENT, f"its subagent/catalog event disagrees with the log of {disputed[0].id}"
                )
        for copy in stored if len(stored) > 1 else ():
            other = next(each.folder for each in stored if each is not copy)
            copy.note(Kind.DOUBLED, f"the same id is also stored at {other}")

    def _check_place(self, copy: Copy) -> None:
        header = copy.header
        if not copy.logs[-1].name:
            copy.note(Fault.LOOSE_LOG, "a log lies directly in a project folder")
        if copy.is_behind_link or copy.is_link:
            path = f"{self._home.sessions}/{copy.folder}"
            copy.note(Kind.LINKED, "its folder is reached through a symbolic link", path)
        elif header and copy.logs[-1].name and not is_placed(self._home.sessions, copy.folder, header):
            copy.note(Fault.MISPLACED, f"its header puts it at {paths.folder_for(header.cwd, header.id)}")

    def _check_logs(self, copy: Copy) -> None:
        *older, newest = copy.logs
        for kind, cause in (newest.examined.faults | self.diagnosis.causes(newest.examined)).items():
            if not (kind == Kind.TORN and copy.id in self._open):  # dsh is writing it just now
                copy.note(kind, cause)
        for log in older:  # dsh reads no more of these than an older dsh lists
            causes, header = list(log.examined.faults.values()), log.examined.header
            if header and copy.header and (header.id, header.cwd) != (copy.id, copy.header.cwd):
                causes.append("its header differs from the newest generation's")
            if causes:
                copy.note(Kind.OLD_GENERATION, causes[0], log.path)
        for log in copy.logs:
            if log.name and log.name.compressed != self.compressed:
                copy.note(Kind.MIXED_ENCODING, "plain and compressed logs are mixed", log.path)

    def _is_compressed(self, encodings: set[bool]) -> bool:
        if len(encodings) == 1:
            return encodings.pop()
        return "none" not in layers.values(self._home.root, "session-persistence-jsonl", "compression")

    def _check_home(self) -> None:
        copies = [copy for copies in self.copies.values() for copy in copies]
        for cwd in set(
            map(paths.project_path, {copy.header.cwd for copy in copies if copy.header and copy.header.cwd})
        ):
            if not os.path.isabs(cwd):
                cause = "this path is from another system, and dsh here does not list its sessions"
                self.general.append(finding(Kind.MISSING_PROJECT, cwd, None, cause))
            elif not os.path.isdir(cwd):
                self.general.append(
                    finding(Kind.MISSING_PROJECT, cwd, None, "the project folder does not exist")
                )
        self.storages.check_groups(copies)
        if self.diagnosis.is_upgraded:  # dsh 0.1.1 keeps its titles in another way
            self.storages.check_titles([copy for copy in copies if copy.id not in self._open], self._verdicts)
        # With no session in sight, a disk that is not mounted is likelier than a registry of stale ids.
        if self.walk.copies and not self.walk.errors:
            present = {copy.named_id for copy in self.walk.copies} | self._read.keys() | self._open
            self.storages.check_ids(present, self.chosen_ids if self.named else None)
        if not self.named:
            self.storages.check_size()
        for transaction_id in unfinished.transaction_ids(self._home):
            path = self._home.staging / transaction_id
            self.general.append(finding(Kind.UNFINISHED, path, None, "a change is under way"))

    def _remember(self) -> None:
        newest = [(copy.logs[-1], copy.findings) for copies in self.copies.values() for copy in copies]
        self._verdicts.set_problems(
            (
                log.path,
                log.stamp,
                first_damage({each.kind: each.cause for each in findings if each.kind in _LISTED}),
            )
            for log, findings in newest
        )
        if not self.named and not self.walk.errors:
            present = {
                log.path for copy in self.walk.copies for log in copy.logs
            } | self.storages.records.keys()
            self._verdicts.forget(self._verdicts.stamps().keys() - present)
