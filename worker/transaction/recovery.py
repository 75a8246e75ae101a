"""Ends the transactions whose owner died: forward if it had committed, back if it had not."""

import hashlib
from typing import Any

import msgspec

from dsh_steward.worker.catalog.scan import Depth
from dsh_steward.worker.core.errors import Refusal, describe
from dsh_steward.worker.dsh import events
from dsh_steward.worker.dsh.log import Log
from dsh_steward.worker.dsh.messages import start_of
from dsh_steward.worker.host.link import Bridge
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.transaction import completion, journal, unfinished
from dsh_steward.worker.transaction.journal import Proof
from dsh_steward.worker.transaction.staging import Staging

_read_data = events.reader(dict[str, Any])


def recover(steward: Steward) -> dict[str, str]:
    """Returns what stands in the way of each transaction that cannot be ended yet."""
    stuck = {}
    for transaction_id in unfinished.transaction_ids(steward.home):
        with journal.claiming(steward.home, transaction_id) as abandoned:
            try:
                if abandoned:
                    end(steward, transaction_id)
            except Exception as error:  # one that is stuck must not hold up the others
                stuck[transaction_id] = describe(error)
    return stuck


def end(steward: Steward, transaction_id: str) -> None:
    entry = journal.entries(steward.home).get(transaction_id)
    if entry is None:
        with steward.catalog.exclusive():
            steward.catalog.reread(Staging(steward.home, transaction_id).roll_back())
    elif entry.proof and not _was_written(steward, entry.proof):
        journal.clear(steward.home, entry)
    else:
        with completion.after_commit(steward, entry):
            completion.publish(steward, entry)
            completion.settle(steward, entry)


def digest(data: dict[str, Any]) -> str:
    return hashlib.sha256(msgspec.json.encode(data, order="sorted")).hexdigest()


def _was_written(steward: Steward, proof: Proof) -> bool:
    route = steward.host.route()
    if isinstance(route, Bridge):
        route.flush(proof.session)
    steward.catalog.refresh(Depth.ARRIVALS)
    for session in steward.catalog.with_ids([proof.session]).get(proof.session, []):
        try:
            with Log(steward.home.sessions / session.folder / session.log) as log:
                rows = events.decode(log.all_lines(start_of(log, proof.seq)))
                return any(
                    row.seq >= proof.seq and digest(_read_data(row.data)) == proof.digest for row in rows
                )
        except Refusal:
            return False
    return False
