"""A transaction's own folder, `sessions/.steward/<id>/`, in which dsh sees no session.

<slot>.<log>.tmp             a rewritten log, waiting to replace the original
<slot>/                      a new session folder
parked/<project>/<session>/  an original, taken out of the store; its path says where it belongs
members.json                 the workspace of each parked session, which a dsh that starts meanwhile forgets
entry.json                   a copy of the journal's entry, in case `state.db` is lost
"""

import os
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from dsh_steward.worker.core import durable
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.dsh import lease, paths, writing
from dsh_steward.worker.host.change import Placement
from dsh_steward.worker.transaction import unfinished
from dsh_steward.worker.transaction.journal import Entry, Step

MAX_NAME_BYTES = 255
T = TypeVar("T")
_NO_PROJECT = "="  # stands for the project of something directly in sessions/; no project key has it


class Staging:
    def __init__(self, home: Home, transaction_id: str) -> None:
        self._home = home
        self.root = home.staging / transaction_id
        self._parked = f"{self.root}/parked"
        self._members = self.root / "members.json"
        self._entry = self.root / "entry.json"
        self._usable_projects: set[str] = set()

    def create(self) -> None:
        note = unfinished.owner_file(self._home, self.root.name)
        durable.make_directory(note.parent)
        writing.write_new(note, [unfinished.owner_note(self._home)])
        durable.make_directory(self.root)

    def save_members(self, members: list[Placement]) -> None:
        writing.write_new(self._members, [msgspec.json.encode(members)])

    def saved_members(self) -> list[Placement]:
        return _saved(self._members, list[Placement]) or []

    def saved_entry(self) -> Entry | None:
        return _saved(self._entry, Entry)

    def log_path(self, slot: int, name: str) -> str:
        return f"{self.root}/{slot}.{name}.tmp"

    def folder_path(self, step: Step) -> str:
        if step.origin:
            return f"{self._home.steward}/{step.origin}"
        if step.source is None:
            return f"{self.root}/{step.slot}"
        return f"{self._parked}/{step.source if '/' in step.source else f'{_NO_PROJECT}/{step.source}'}"

    def sync_written(self, steps: Iterable[Step]) -> None:
        written = []
        for step in steps:
            written += [self.log_path(step.slot, name) for name in step.logs]
            written += [] if step.source or step.origin else durable.tree(self.folder_path(step))
        durable.sync_all(written)

    def park(self, steps: list[Step]) -> None:
        """Take the originals out of the store and make room for the targets, or do neither."""
        try:
            for step in steps:
                if step.source:
                    parked = self.folder_path(step)
                    _make_parent(parked)
                    os.rename(self._in_store(step.source), parked)
            for step in steps:
                if step.target:
                    self._make_room(self._in_store(step.target))
        except BaseException:
            for step in steps:
                if step.source and durable.exists(self.folder_path(step)):
                    self._put_back(self.folder_path(step), step.source)
            raise

    def has_parked(self, ids: Collection[str]) -> bool:
        names = {
            name
            for project in durable.listing(self._parked)
            for name in durable.listing(f"{self._parked}/{project}")
        }
        return not names.isdisjoint(map(paths.escape, ids))

    def holds_original(self, steps: Iterable[Step]) -> bool:
        return any(durable.exists(self.folder_path(step)) for step in steps if step.source)

    def prepare(self, entry: Entry) -> None:
        """The last thing before the commit: all that going forward needs is then on the disk."""
        writing.write_new(self._entry, [msgspec.json.encode(entry)])
        sources = [step for step in entry.steps if step.source]
        parents = {os.path.dirname(self.folder_path(step)) for step in sources}
        parents |= {os.path.dirname(self._in_store(step.source)) for step in sources if step.source}
        above = [self._entry, self.root, self._home.staging, self._home.sessions] + [
            Path(self._parked)
        ] * bool(sources)
        durable.sync_all([*parents, *map(str, above)])

    def has_begun(self, steps: Iterable[Step]) -> bool:
        """Whether anything that was prepared has been taken from its place."""
        return not all(
            durable.exists(path)
            for step in steps
            for path in (self.folder_path(step), *(self.log_path(step.slot, name) for name in step.logs))
        )

    def has_arrived(self, steps: Iterable[Step]) -> bool:
        """Whether each folder is seen where it belongs."""
        places = (
            self._in_store(step.target) if step.target else f"{self._home.steward}/{step.shelf}"
            for step in steps
        )
        return all(map(durable.exists, places))

    def roll_back(self) -> list[str]:
        """Needs no journal. Returns the folders that were put back."""
        self._entry.unlink(missing_ok=True)
        restored = []
        for project in durable.listing(self._parked):
            for name in durable.listing(f"{self._parked}/{project}"):
                restored.append(f"{project}/{name}".removeprefix(f"{_NO_PROJECT}/"))
                self._put_back(f"{self._parked}/{project}/{name}", restored[-1])
        return restored

    def publish(self, steps: list[Step]) -> None:
        """Only after the commit. What is already done is skipped."""
        pending = [step for step in steps if step.target and durable.exists(self.folder_path(step))]
        durable.side_by_side(self._replace_logs, [step for step in pending if step.logs])
        # A folder must never reach the disk at its new place with its old header.
        durable.sync_all([self.folder_path(step) for step in pending if step.logs])
        for step in pending:
            target = self._in_store(step.target or "")
            if durable.exists(target) or not durable.exists(os.path.dirname(target)):
                self._make_room(target)
            os.rename(self.folder_path(step), target)
        projects = {os.path.dirname(self._in_store(step.target)) for step in steps if step.target}
        durable.sync_all(list(filter(durable.exists, projects)))

    def shelve(self, steps: Iterable[Step], notes: Mapping[str, str]) -> None:
        """Bring the originals to the trash or the quarantine, with the files that describe them."""
        steward, written = self._home.steward, {self._home.steward / name for name in notes}
        for name, text in notes.items():
            durable.make_directory((steward / name).parent)
            durable.replace_file(steward / name, text.encode(), synced=False)
        shelves = {steward / step.shelf: self.folder_path(step) for step in steps if step.shelf}
        for shelf, parked in shelves.items():
            if durable.exists(parked):
                durable.move_whole(Path(parked), shelf)
        folders = {path.parent for path in (*written, *shelves)}
        durable.sync_all([str(path) for path in {*written, *folders, *(folder.parent for folder in folders)}])

    def remove(self) -> None:
        durable.remove(self.root)
        unfinished.owner_file(self._home, self.root.name).unlink(missing_ok=True)

    def _replace_logs(self, step: Step) -> None:
        for name in step.logs:
            with suppress(FileNotFoundError):
                os.replace(self.log_path(step.slot, name), f"{self.folder_path(step)}/{name}")

    def _in_store(self, folder: str) -> str:
        return f"{self._home.sessions}/{folder}"

    def _put_back(self, parked: str, source: str) -> None:
        original = self._in_store(source)
        _make_parent(original)
        _vacate(original)
        os.rename(parked, original)
        durable.sync(os.path.dirname(original))

    def _make_room(self, target: str) -> None:
        """Find out now, while going back is still possible, whether the rename can succeed."""
        project, name = os.path.split(target)
        if project not in self._usable_projects:
            self._require_usable(project)
            self._usable_projects.add(project)
        if len(name) > MAX_NAME_BYTES:
            raise Refusal("the session's id is too long for a folder name")
        _vacate(target)

    def _require_usable(self, project: str) -> None:
        durable.make_directory(Path(project))
        if os.lstat(project).st_dev != os.stat(self.root).st_dev or os.path.islink(project):
            raise Refusal(f"{project} is a link or a mount point, into which no session can be put")
        if not os.access(project, os.W_OK | os.X_OK):
            raise Refusal(f"{project} is read-only")


def _make_parent(path: str) -> None:
    if not durable.exists(os.path.dirname(path)):
        durable.make_directory(Path(path).parent)


def _vacate(path: str) -> None:
    """dsh leaves a folder with only a lock file where it looked for a session that had just left."""
    if not durable.exists(path):
        return
    if os.path.islink(path) or not os.path.isdir(path) or set(os.listdir(path)) - {lease.LOCK_NAME}:
        raise Refusal(f"{path} is in the way; run `dsh-steward doctor`")
    with lease.holding(Path(path)):
        durable.remove(Path(path))


def _saved(path: Path, shape: type[T]) -> T | None:
    """One that is cut short was being written, so nothing that depends on it has happened."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=shape)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
