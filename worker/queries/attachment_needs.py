"""Which attachments the home still needs. When that cannot be told, it needs them all."""

import os
from collections.abc import Collection
from contextlib import suppress

from msgspec import Struct

from dsh_steward.worker.catalog.catalog import Progress
from dsh_steward.worker.catalog.mentions import Mentions
from dsh_steward.worker.core.errors import Contended, describe
from dsh_steward.worker.dsh import walking
from dsh_steward.worker.dsh.paths import LOG_SUFFIXES
from dsh_steward.worker.queries import store, trash
from dsh_steward.worker.steward import Steward

LOOKS = 5
LINKED_LEVELS = 2  # a linked project or session is hidden from dsh, and `doctor` can bring it back

_STAGED_SUFFIXES = (*LOG_SUFFIXES, *(f"{suffix}.tmp" for suffix in LOG_SUFFIXES))


class Needs(Struct):
    logs: dict[str, list[str]] = {}  # the digests that each log mentions, by its path
    doubt: str | None = None  # why any other attachment may be needed too

    def users(self) -> dict[str, str]:
        """For each digest, the first log that mentions it. Stored ones come first."""
        return {digest: log for log, digests in reversed(self.logs.items()) for digest in digests}


def survey(steward: Steward, leaving: Collection[str] = (), progress: Progress | None = None) -> Needs:
    """Reads every generation of every log in the store, in staging, in the trash and in the quarantine.

    Those at or under the paths in `leaving` do not count.
    """
    mentions = Mentions(steward.home)
    for _ in range(LOOKS):
        needs = Needs()
        with suppress(FileNotFoundError):  # a log moved after it was listed
            logs = {path: stat for path, stat in _logs(steward, needs).items() if not _is_in(path, leaving)}
            for done, (path, stat) in enumerate(logs.items()):
                if progress:
                    progress(done, len(logs))
                digests, problem = mentions.of(path, stat)
                if digests:
                    needs.logs[path] = digests
                # Nothing can bring back what is beyond reading in the quarantine, where `doctor` puts it.
                if problem and not _is_in(path, {str(steward.home.quarantine)}):
                    needs.doubt = f"{path} cannot be read ({problem}); see `dsh-steward doctor`"
            mentions.keep(logs.values())
            return needs
    raise Contended("sessions keep moving while their attachments are looked for")


def _logs(steward: Steward, needs: Needs) -> dict[str, os.stat_result]:
    home, found = steward.home, dict[str, os.stat_result]()
    staging = f"{home.staging}/"

    def doubt(error: OSError) -> None:
        needs.doubt = f"not every session can be seen ({describe(error)})"

    def add(entry: os.DirEntry[str]) -> None:
        try:
            found[entry.path] = entry.stat()
        except OSError as error:
            if isinstance(error, FileNotFoundError) and not entry.is_symlink():
                raise
            doubt(error)

    # Under this lock no folder enters or leaves the store. Others only go from staging to what follows it.
    with steward.catalog.exclusive():
        for entry in walking.files(home.sessions, linked_levels=LINKED_LEVELS, on_error=doubt):
            if entry.name.endswith(_STAGED_SUFFIXES if entry.path.startswith(staging) else LOG_SUFFIXES):
                add(entry)
        if not store.is_in_sight(home):
            needs.doubt = f"{home.sessions} holds none of the sessions that dsh knows; is it mounted?"
        for folder, problem in trash.unreadable(home).items():
            needs.doubt = f"{folder} {problem}"
        for shelves in (home.trash, home.quarantine):
            for entry in walking.files(shelves, on_error=doubt):
                if entry.name.endswith(LOG_SUFFIXES):
                    add(entry)
    return found


def _is_in(path: str, places: Collection[str]) -> bool:
    while places and path:
        if path in places:
            return True
        path = path.rpartition("/")[0]
    return False
