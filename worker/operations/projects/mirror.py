"""One project's mirror during one job: what the checkout holds, and what this home remembers of it."""

import zlib
from collections.abc import Collection, Iterable
from pathlib import Path

from dsh_steward.worker.core.errors import describe
from dsh_steward.worker.operations.projects import chains, layout
from dsh_steward.worker.operations.projects.layout import Files
from dsh_steward.worker.queries import naming
from dsh_steward.worker.state import projects
from dsh_steward.worker.state.projects import OLDER_LOGS, Pairing
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.transaction.attempt import Attempt


class Mirror:
    """The caller holds the project's lock. `only` narrows the job to some conversations."""

    def __init__(
        self, attempt: Attempt, root: Path, is_automatic: bool, only: Collection[str] | None = None
    ) -> None:
        self.attempt = attempt
        self.root = root
        self.is_automatic = is_automatic
        self.files = layout.scan(root)
        self.pairings = projects.load(attempt.steward.state, str(root))
        self.waiting: dict[str, str] = {}  # what each import that cannot be made yet waits for, by id
        self._only = only
        self._edited: set[str] = set()

    def covers(self, session_id: str) -> bool:
        return self._only is None or session_id in self._only

    def pairing(self, session_id: str) -> Pairing:
        return self.pairings.get(session_id) or Pairing()

    def edit(self, session_id: str) -> Pairing:
        self._edited.add(session_id)
        return self.pairings.setdefault(session_id, Pairing())

    def save(self, results: Iterable[Result] = ()) -> None:
        """The memory and the audit in one step, so that a kill cannot part them."""
        attempt = self.attempt
        with attempt.steward.state.transaction():
            attempt.record(results)
            if not attempt.dry_run:
                projects.save(
                    attempt.steward.state, str(self.root), {key: self.pairings[key] for key in self._edited}
                )
        self._edited.clear()

    def report_held(self, session_id: str, error: Exception, reported: str | None) -> str:
        """An automatic sync gives each reason once."""
        if not self.is_automatic or describe(error) != reported:
            self.attempt.reject([(session_id, error)])
        return describe(error)


def is_in_checkout(pairing: Pairing, files: Files | None) -> bool:
    """Whether the files that this home last exported or imported are there, and not on another branch."""
    if files is None:
        return False
    return bool(files.older) if pairing.last == OLDER_LOGS else pairing.last in chains.whole(files.additions)


def stamp(facts: Iterable[object]) -> int:
    return zlib.crc32(repr(list(facts)).encode())


def is_named(names: Collection[str], ids: Iterable[str]) -> bool:
    """Confirming needs the whole id: a prefix could also cover a session that the user has not seen."""
    return bool(names) and any(each in names or each.removeprefix(naming.ID_PREFIX) in names for each in ids)
