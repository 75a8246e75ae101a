"""Brings a project's repository and the home level, in both directions."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from dsh_steward.worker.catalog.scan import Depth
from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core.errors import Contended, MustWait, Refusal, describe
from dsh_steward.worker.dsh import paths
from dsh_steward.worker.dsh.log import Bookmark, Log
from dsh_steward.worker.operations.dispatch import operation
from dsh_steward.worker.operations.projects import incoming, layout, manage, outgoing
from dsh_steward.worker.operations.projects.compare import Comparison, compare
from dsh_steward.worker.operations.projects.incoming import Arrival
from dsh_steward.worker.operations.projects.layout import Carried
from dsh_steward.worker.operations.projects.outgoing import Addition
from dsh_steward.worker.queries import naming, rules, trash
from dsh_steward.worker.requests.carrying import SyncProject
from dsh_steward.worker.state import projects
from dsh_steward.worker.state.projects import Pairing
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.transaction import families
from dsh_steward.worker.transaction.attempt import Attempt
from dsh_steward.worker.transaction.commit import transaction

AUTOMATIC_CAUSE = "file-changed"


@operation
def sync(attempt: Attempt, request: SyncProject) -> None:
    root = manage.added_root(attempt.steward, request.directory)
    if not root.is_dir():
        raise Refusal(f"{root} no longer exists")
    with attempt.alone(f"project:{root}"):
        attempt.catalog.refresh(Depth.ARRIVALS if attempt.cause == AUTOMATIC_CAUSE else Depth.EVERYTHING)
        arrivals = _Round(attempt, request, root).run(may_import=True)
        if arrivals and not attempt.dry_run:
            # Notes what has just arrived, and exports the forks that divergence has made.
            _Round(attempt, request, root).run(may_import=False)


class _Round:
    """One pass over every session on either side."""

    def __init__(self, attempt: Attempt, request: SyncProject, root: Path) -> None:
        self._attempt, self._request, self._root = attempt, request, root
        self._last = projects.load(attempt.steward.state, str(root))
        self._local = {session.id: session for session in attempt.catalog.within(str(root))}
        self._changed: dict[str, Pairing] = {}
        self._carried: dict[str, Carried | Refusal] = {}
        for found in layout.scan(root):
            session_id, carried = (found.id, found) if isinstance(found, Carried) else found
            doubled = Refusal("the repository holds this id in two folders; remove one")
            self._carried[session_id] = doubled if session_id in self._carried else carried

    def run(self, *, may_import: bool) -> list[Arrival]:
        arrivals = []
        try:
            for session_id in sorted({*self._local, *self._carried, *self._last}):
                with self._holding_back(session_id):
                    if arrival := self._level(session_id):
                        arrivals.append(arrival)
                        del self._changed[session_id]  # until it has arrived, each sync looks again
            for batch in families.in_batches(self._not_sent_away(arrivals)) if may_import else ():
                self._import(batch)
        finally:
            if not self._attempt.dry_run:
                projects.save(self._attempt.steward.state, str(self._root), self._changed)
        return arrivals

    def _level(self, session_id: str) -> Arrival | None:
        """Exports what the repository lacks, and returns what the home lacks."""
        last, local = self._last.get(session_id, Pairing()), self._local.get(session_id)
        carried = self._carried.get(session_id)
        if isinstance(carried, Refusal):
            raise carried
        now = self._pairing_now(session_id)
        is_unchanged = (now.home_stamp, now.repository_stamp) == (last.home_stamp, last.repository_stamp)
        if is_unchanged and not (last.held and self._attempt.cause != AUTOMATIC_CAUSE):
            return None
        self._changed[session_id] = now
        if local is None:
            if carried is None or last.was_here:
                return None
            if self._attempt.catalog.with_ids([session_id]):
                raise Refusal("this id belongs to a session of another project")
            return Arrival(carried, None)
        if local.fault:
            raise Refusal(rules.why_not_write(local) or "it is damaged")
        if carried is None and local.kind == "blank":
            return None
        shared = last.shared if now.repository_stamp == last.repository_stamp else {}
        return self._level_logs(local, carried, shared, now)

    def _level_logs(
        self, local: Session, carried: Carried | None, shared: dict[int, Bookmark], now: Pairing
    ) -> Arrival | None:
        source = self._attempt.home.sessions / local.folder
        names, theirs = paths.generations(source), carried.logs if carried else []
        if theirs and theirs[-1].compressed != names[-1].compressed:
            raise Refusal("the repository and this home differ in whether logs are compressed")
        with ExitStack() as opened:
            additions = []
            repository_has_more = bool(theirs) and (theirs[-1] > names[-1] or set(theirs).isdisjoint(names))
            home_has_more = not theirs or names[-1] > theirs[-1] or set(theirs).isdisjoint(names)
            for name in names:
                log = opened.enter_context(Log(source / str(name)))
                if carried and name in theirs:
                    other = opened.enter_context(Log(carried.folder / str(name)))
                    found = self._compared(local, log, other, shared.get(name.version))
                    repository_has_more |= found.repository_has_more
                    home_has_more |= found.home_has_more
                    start = log.body_start + found.shared_bytes
                    end = log.whole_end(start) if found.home_has_more else start
                    addition = Addition(log, start, end, other.body_start + found.shared_bytes)
                elif not theirs or name > theirs[-1]:
                    addition = Addition(log, 0, log.whole_end(log.body_start), 0)
                else:
                    continue
                now.shared[name.version] = log.bookmark(addition.end)
                additions += [addition] if addition.end > addition.start else []
            if carried and repository_has_more:
                return Arrival(carried, local, has_diverged=home_has_more)
            if additions:
                self._export(local, carried, additions, now)
        return None

    @staticmethod
    def _compared(local: Session, log: Log, other: Log, shared: Bookmark | None) -> Comparison:
        name = paths.parse_log_name(Path(log.path).name)
        assert name
        if layout.read_header(other, name, local.id)[0].created_at != local.created_at:
            raise Refusal("this id belongs to another session here than in the repository")
        try:
            return compare(log, other, shared.body_bytes if shared and log.resume(shared) else 0)
        except Refusal:
            if layout.has_conflict_markers(other):
                raise layout.conflict(other) from None
            raise

    def _export(
        self, local: Session, carried: Carried | None, additions: list[Addition], now: Pairing
    ) -> None:
        folder = carried.folder if carried else layout.export_folder(self._root, local.cwd or "", local.id)
        if not _names(self._request.allow_secrets, local.id):
            for addition in additions:
                outgoing.require_no_credential(addition, local.id)
        # First, since a repeat after a crash finishes the write, and would find nothing to record.
        self._attempt.record([Result(local.id, "session.exported", after=str(folder))])
        if not self._attempt.dry_run:
            for addition in additions:
                outgoing.write(addition, folder)
            now.repository_stamp = Carried(folder, paths.generations(folder)).stamp()

    def _not_sent_away(self, arrivals: list[Arrival]) -> list[Arrival]:
        """One that was deleted before any sync had seen it here is known only to the trash."""
        entries = trash.entries(self._attempt.home) if arrivals else []
        deleted = {member.id for entry in entries for member in entry.members}
        for arrival in arrivals:
            if arrival.local is None and arrival.carried.id in deleted:
                self._changed[arrival.carried.id] = Pairing(was_here=True)
        return [arrival for arrival in arrivals if arrival.carried.id not in self._changed]

    def _import(self, arrivals: list[Arrival]) -> None:
        attempt, existing = self._attempt, [arrival.local for arrival in arrivals if arrival.local]
        with attempt.locked([arrival.carried.id for arrival in arrivals]), transaction(attempt) as current:
            attempt.registry()
            if not attempt.dry_run:
                attempt.steward.host.route_for_rehoming().close([session.id for session in existing])
            units, waiting_for = [], None
            for arrival in arrivals:
                with self._holding_back(arrival.carried.id):
                    try:
                        current.lease([attempt.home.sessions / arrival.local.folder] if arrival.local else [])
                    except MustWait:
                        waiting_for = f"{arrival.carried.id} is busy in dsh"
                        continue
                    self._require_as_compared(arrival)
                    trusted = _names(self._request.trust, arrival.carried.id)
                    units.append(incoming.unit(attempt, current, self._root, arrival, trusted=trusted))
            current.commit(units)
        # An automatic sync does not wait: the end of the session's turn starts another.
        if waiting_for and attempt.cause != AUTOMATIC_CAUSE and not attempt.follow_ups:
            attempt.follow_with(self._request, waiting_for)

    def _require_as_compared(self, arrival: Arrival) -> None:
        """A prompt may have landed between the comparison and the lease."""
        catalog, local = self._attempt.catalog, arrival.local
        catalog.reread([local.folder] if local else [])
        found = [
            (each.folder, each.bytes)
            for each in catalog.with_ids([arrival.carried.id]).get(arrival.carried.id, [])
        ]
        if found != ([(local.folder, local.bytes)] if local else []):
            raise Contended("the session has changed")

    def _pairing_now(self, session_id: str) -> Pairing:
        local, carried = self._local.get(session_id), self._carried.get(session_id)
        return Pairing(
            home_stamp=local.stamp if local else None,
            repository_stamp=carried.stamp() if isinstance(carried, Carried) else None,
            was_here=local is not None or self._last.get(session_id, Pairing()).was_here,
        )

    @contextmanager
    def _holding_back(self, session_id: str) -> Iterator[None]:
        """One refusal stops nothing else. An automatic sync reports each only once."""
        try:
            yield
        except (Refusal, OSError) as error:
            held = self._changed[session_id] = self._pairing_now(session_id)
            held.held = describe(error)
            if isinstance(error, OSError):
                held.home_stamp = held.repository_stamp = None  # it may pass, so look again next time
            if (
                self._attempt.cause != AUTOMATIC_CAUSE
                or held.held != self._last.get(session_id, Pairing()).held
            ):
                self._attempt.reject([(session_id, error)])


def _names(names: list[str], session_id: str) -> bool:
    """Confirming needs the whole id: a prefix could also cover a session that the user has not seen."""
    return session_id in names or session_id.removeprefix(naming.ID_PREFIX) in names
