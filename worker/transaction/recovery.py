"""Ends the transactions whose owner died: forward if it had committed, back if it had not."""

import hashlib
from typing import Any

import msgspec

from dsh_steward.worker.catalog.scan import Depth
from dsh_steward.worker.core import durable
from dsh_steward.worker.core.errors import MustWait, describe
from dsh_steward.worker.dsh import events
from dsh_steward.worker.dsh.damage import Damage
from dsh_steward.worker.dsh.log import Bookmark, Log
from dsh_steward.worker.dsh.messages import start_of
from dsh_steward.worker.host.link import Bridge
from dsh_steward.worker.queries import store
from dsh_steward.worker.state import results
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.transaction import completion, journal, unfinished
from dsh_steward.worker.transaction.journal import Entry, Proof
from dsh_steward.worker.transaction.staging import Staging

_read_data = events.reader(dict[str, Any])


def recover(steward: Steward) -> dict[str, str]:
    """Returns what stands in the way of each transaction that cannot be ended yet."""
    stuck = {}
    for transaction_id in unfinished.ids(steward):
        with journal.claiming(steward.home, transaction_id) as abandoned:
            try:
                if abandoned:
                    end(steward, transaction_id)
            except Exception as error:  # one that is stuck must not hold up the others
                stuck[transaction_id] = describe(error)
    return stuck


def end(steward: Steward, transaction_id: str) -> None:
    staging = Staging(steward.home, transaction_id)
    entry = journal.entries(steward.state).get(transaction_id) or _lost_entry(steward, staging)
    if entry is None:
        completion.roll_back(steward, staging)
    elif not _can_go_on(steward, entry, staging):
        journal.clear(steward.state, entry)  # nothing is discarded, and its task starts again
    else:
        with completion.after_commit(steward, entry):
            completion.publish(steward, entry)
            completion.settle(steward, entry)


def digest(data: dict[str, Any]) -> str:
    return hashlib.sha256(msgspec.json.encode(data, order="sorted")).hexdigest()


def was_written(steward: Steward, proof: Proof, since: Bookmark | None = None) -> bool:
    """Raises MustWait while that is still open: dsh may hold the event in memory, and write it later."""
    route = steward.host.route()
    events_in_dsh = route.flush_count(proof.session) if isinstance(route, Bridge) else None
    store.require_in_sight(steward.home)
    if not steward.catalog.with_ids([proof.session]):
        steward.catalog.refresh(Depth.ARRIVALS)
    count = 0
    for session in steward.catalog.with_ids([proof.session]).get(proof.session, []):
        try:
            with Log(steward.home.sessions / session.folder / session.log) as log:
                start = (since and log.resume(since)) or start_of(log, proof.seq)
                for row in events.decode(log.all_lines(start)):
                    if row.seq >= proof.seq and digest(_read_data(row.data)) == proof.digest:
                        durable.sync(log.path)
                        return True
                    count = row.seq + 1
        except (Damage, FileNotFoundError):
            return False
    if events_in_dsh and events_in_dsh > max(count, proof.seq):
        raise MustWait("dsh has not been able to write the session's log; is the disk full?")
    return False


def _lost_entry(steward: Steward, staging: Staging) -> Entry | None:
    """With `state.db` replaced, staging's own copy of the entry shows that there is no way back."""
    entry = staging.saved_entry()
    if entry is None or not staging.has_begun(entry.steps):
        return None
    recorded = {each for each in results.of_job(steward.state, entry.job, entry.sessions) if each.ok}
    if recorded.intersection(result for unit in entry.units for result in unit.results):
        return None  # it was complete, and only its folder is left
    journal.commit(steward.state, entry)
    return entry


def _can_go_on(steward: Steward, entry: Entry, staging: Staging) -> bool:
    if entry.proof:
        return was_written(steward, entry.proof)
    if not entry.steps:
        return True
    if not unfinished.is_ours(steward.home, entry.id):
        return False  # the row was copied with the home
    # Staging outlives the entry, so without it this is not the store in which the change was made.
    if durable.exists(staging.root) or staging.has_arrived(entry.steps):
        return True
    if not durable.exists(steward.home.staging):
        raise MustWait(f"its files are not in {steward.home.sessions}; is that disk mounted?")
    return False
