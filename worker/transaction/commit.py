"""Changes the store with one commit point. docs/safety.md has the order, and what a crash leaves."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from dsh_steward.worker.core import durable
from dsh_steward.worker.core.errors import Refusal, StewardError
from dsh_steward.worker.dsh import lease, writing
from dsh_steward.worker.dsh.registry import Registry
from dsh_steward.worker.dsh.storage import UnreadableStorage
from dsh_steward.worker.dsh.writing import Logs
from dsh_steward.worker.host.change import Placement
from dsh_steward.worker.queries import store
from dsh_steward.worker.state import journal_rows
from dsh_steward.worker.transaction import completion, journal, recovery
from dsh_steward.worker.transaction.attempt import Attempt
from dsh_steward.worker.transaction.journal import Entry, Proof, Step, Unit
from dsh_steward.worker.transaction.staging import Staging


@contextmanager
def transaction(attempt: Attempt) -> Iterator["Transaction"]:
    """Whatever was not committed is undone on the way out, and leases are kept until then."""
    with ExitStack() as held:
        current = Transaction(attempt, held)
        if not attempt.dry_run:
            held.enter_context(journal.claiming(attempt.home, current.id))
        try:
            yield current
        finally:
            if current.has_staged and current.id not in journal_rows.ids(attempt.steward.state):
                with suppress(StewardError, OSError):  # recovery tries again, and says what is in the way
                    completion.roll_back(attempt.steward, current.staging)


def commit_now(attempt: Attempt, units: list[Unit]) -> dict[str, str]:
    """For units that change no session's files."""
    with transaction(attempt) as current:
        return current.commit(units)


class Transaction:
    """In a dry run it touches nothing, and `commit` only reports."""

    def __init__(self, attempt: Attempt, held: ExitStack) -> None:
        self.id = journal.new_id()
        self.staging = Staging(attempt.home, self.id)
        self._attempt = attempt
        self._held = held
        self._slots = count()
        self.has_staged = False

    def lease(self, folders: Iterable[Path]) -> None:
        """Take dsh's lease on all of them, or on none."""
        if not self._attempt.dry_run:
            with ExitStack() as leases:
                for folder in folders:
                    leases.enter_context(lease.holding(folder))
                self._held.push(leases.pop_all())

    def open_staging(self) -> Path:
        """The transaction's own folder, which goes with all that is in it."""
        if not self.has_staged and not self._attempt.dry_run:
            store.require_in_sight(self._attempt.home)
            self.has_staged = True
            self.staging.create()
        return self.staging.root

    def rewrite(self, source: str, target: str, logs: Logs) -> Step:
        """The folder will go to `target` with these logs in place of its own."""
        slot, names = self._next_slot(), []
        for name, pieces in logs:
            names.append(str(name))
            if not self._attempt.dry_run:
                writing.write_new(self.staging.log_path(slot, str(name)), pieces)
        return Step(slot, source, target, logs=names)

    def build(self, target: str, logs: Logs) -> Step:
        """A new folder with these logs will appear at `target`."""
        step = Step(self._next_slot(), target=target)
        folder = Path(self.staging.folder_path(step))
        for name, pieces in logs:
            if not self._attempt.dry_run:
                writing.write_new(durable.make_directory(folder) / str(name), pieces)
        return step

    def copy_into(
        self, step: Step, source: Path, skip: Collection[str] = (), *, may_link: bool = False
    ) -> None:
        """Add the files of another folder to one that is being built. Link only those of one that will go."""
        if not self._attempt.dry_run:
            durable.copy_tree(source, Path(self.staging.folder_path(step)), skip, may_link=may_link)

    def bring_back(self, folder: str, target: str) -> Step:
        """A folder under `steward/` will appear at `target`. The unit must discard what is left of it."""
        source = f"{self._attempt.home.steward}/{folder}"
        if self._attempt.dry_run or durable.can_rename(source, self.open_staging()):
            return Step(self._next_slot(), target=target, origin=folder)
        step = self.build(target, ())
        self.copy_into(step, Path(source), {lease.LOCK_NAME}, may_link=True)
        return step

    def shelve(self, source: str, shelf: Path) -> Step:
        """The folder will leave the store for the trash or the quarantine."""
        return Step(self._next_slot(), source, shelf=str(shelf.relative_to(self._attempt.home.steward)))

    def commit(self, units: list[Unit]) -> dict[str, str]:
        """Returns why each id that was to be archived was not."""
        attempt = self._attempt
        if attempt.locks is None:
            attempt.record(result for unit in units for result in unit.results)
            return {}
        self.staging.sync_written(step for unit in units for step in unit.steps)
        has_steps = any(unit.steps for unit in units)
        with ExitStack() as renaming:
            if has_steps:
                self._save_members(units)
                renaming.enter_context(attempt.catalog.exclusive())
                units = self._parked(units)
            if not units:
                return {}
            entry = self._entry(units)
            if entry.steps:
                self.staging.prepare(entry)
            attempt.locks.confirm()
            journal.commit(attempt.steward.state, entry)
            self.has_staged &= not entry.steps  # from here on, completing it removes the folder
            with completion.after_commit(attempt.steward, entry):
                completion.publish(attempt.steward, entry)
                renaming.close()
                attempt.turn.close()
                return completion.settle(attempt.steward, entry)

    def commit_append(self, unit: Unit, proof: Proof, write: Callable[[], None]) -> None:
        """Here the write itself is the commit. The entry lets recovery find out whether it happened."""
        assert self._attempt.locks
        entry = self._entry([unit], proof)
        self._attempt.locks.confirm()
        steward = self._attempt.steward
        details = steward.catalog.details(
            each.folder for each in steward.catalog.with_ids([proof.session])[proof.session]
        )
        end = next((each.checkpoint.bookmark for each in details.values() if each.checkpoint), None)
        journal.commit(steward.state, entry)
        failure: Exception = StewardError("the event was not written")
        try:
            write()
        except Exception as error:  # it may have landed all the same, or may yet
            failure = error
        with completion.after_commit(steward, entry):
            if recovery.was_written(steward, proof, end):
                completion.settle(steward, entry)
                return
        journal.clear(steward.state, entry)
        raise failure

    def _save_members(self, units: list[Unit]) -> None:
        if ids := [
            each.id for unit in units if any(step.source for step in unit.steps) for each in unit.results
        ]:
            with suppress(UnreadableStorage):  # as during a repair; no dsh starts on that
                registry = Registry.read(self._attempt.home.storages)
                self.staging.save_members([Placement(each, registry.path_of(each)) for each in ids])

    def _parked(self, units: list[Unit]) -> list[Unit]:
        parked = []
        for unit in units:
            try:
                self.staging.park(unit.steps)
                parked.append(unit)
            except (Refusal, OSError) as error:  # a wait, for a dsh that is at the target, is for all
                if self.staging.holds_original(unit.steps):
                    raise  # only going back as a whole is safe
                self._attempt.reject([(unit.results[0].id, error)])
        return parked

    def _entry(self, units: list[Unit], proof: Proof | None = None) -> Entry:
        attempt = self._attempt
        return Entry(
            1, self.id, attempt.job, attempt.task, attempt.cause, attempt.action, units, proof, attempt.askers
        )

    def _next_slot(self) -> int:
        self.open_staging()
        return next(self._slots)
