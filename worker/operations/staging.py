"""A transaction's own folder, `sessions/.steward/<id>/`, in which dsh sees no session.

<slot>.<log>.tmp             a rewritten log, waiting to replace the original
<slot>/                      a new session folder
parked/<project>/<session>/  an original, taken out of the store; its path says where it belongs
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from worker.core import durable
from worker.core.errors import Refusal
from worker.core.home import Home
from worker.dsh import lease
from worker.operations.journal import Step

_NO_PROJECT = "="  # stands for the project of something directly in sessions/; no project key has it


class Staging:
    def __init__(self, home: Home, transaction_id: str) -> None:
        self._home = home
        self.root = home.staging / transaction_id
        self._parked = f"{self.root}/parked"

    def log_path(self, slot: int, name: str) -> str:
        return f"{self.root}/{slot}.{name}.tmp"

    def folder_path(self, step: Step) -> str:
        if step.source is None:
            return f"{self.root}/{step.slot}"
        return f"{self._parked}/{step.source if '/' in step.source else f'{_NO_PROJECT}/{step.source}'}"

    def sync_written(self, steps: Iterable[Step]) -> None:
        for step in steps:
            for name in step.logs:
                durable.sync(self.log_path(step.slot, name))
            if step.source is None:
                durable.sync_tree(Path(self.folder_path(step)))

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
                if step.source and os.path.lexists(self.folder_path(step)):
                    self._put_back(self.folder_path(step), step.source)
            raise

    def sync_parked(self, steps: Iterable[Step]) -> None:
        sources = [step for step in steps if step.source]
        parents = {os.path.dirname(self.folder_path(step)) for step in sources}
        parents |= {os.path.dirname(self._in_store(step.source)) for step in sources if step.source}
        above = [self._parked] if sources else []
        for folder in (*parents, *above, *map(str, (self.root, self._home.staging, self._home.sessions))):
            durable.sync(folder)

    def roll_back(self) -> list[str]:
        """Needs no journal. Returns the folders that were put back."""
        restored = []
        for parked in sorted(Path(self._parked).glob("*/*")):
            source = str(parked.relative_to(self._parked)).removeprefix(f"{_NO_PROJECT}/")
            self._put_back(str(parked), source)
            restored.append(source)
        self.remove()
        return restored

    def publish(self, steps: Iterable[Step]) -> None:
        """Only after the commit. What is already done is skipped."""
        pending = [step for step in steps if step.target and os.path.lexists(self.folder_path(step))]
        for step in pending:
            for name in step.logs:
                with suppress(FileNotFoundError):
                    os.replace(self.log_path(step.slot, name), f"{self.folder_path(step)}/{name}")
        # A folder must never reach the disk at its new place with its old header.
        for step in pending:
            durable.sync(self.folder_path(step))
        targets = [self._in_store(step.target or "") for step in pending]
        for step, target in zip(pending, targets, strict=True):
            if os.path.lexists(target) or not os.path.isdir(os.path.dirname(target)):
                self._make_room(target)
            os.rename(self.folder_path(step), target)
        for project in set(map(os.path.dirname, targets)):
            durable.sync(project)

    def shelve(self, steps: Iterable[Step]) -> None:
        for step in steps:
            if step.shelf and os.path.lexists(self.folder_path(step)):
                durable.move_whole(Path(self.folder_path(step)), self._home.steward / step.shelf)

    def remove(self) -> None:
        durable.remove(self.root)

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
        project = os.path.dirname(target)
        _make_parent(target)
        if os.lstat(project).st_dev != os.stat(self.root).st_dev or os.path.islink(project):
            raise Refusal(f"{project} is a link or a mount point, into which no session can be put")
        if not os.access(project, os.W_OK | os.X_OK):
            raise Refusal(f"{project} is read-only")
        if len(os.path.basename(target)) > os.pathconf(project, "PC_NAME_MAX"):
            raise Refusal("the session's id is too long for a folder name")
        _vacate(target)


def _make_parent(path: str) -> None:
    if not os.path.isdir(os.path.dirname(path)):
        durable.make_directory(Path(path).parent)


def _vacate(path: str) -> None:
    """dsh leaves a folder with only a lock file where it looked for a session that had just left."""
    if not os.path.lexists(path):
        return
    if os.path.islink(path) or not os.path.isdir(path) or set(os.listdir(path)) - {lease.LOCK_NAME}:
        raise Refusal(f"{path} is in the way; run `dsh-steward doctor`")
    with lease.holding(Path(path)):
        durable.remove(Path(path))
