"""The write-ahead journal: changes that are decided and not yet complete."""

import os
from contextlib import AbstractContextManager
from typing import Literal

import msgspec
from msgspec import Struct

from dsh_steward.worker.core import flock
from dsh_steward.worker.core.database import Database
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.host.change import Change
from dsh_steward.worker.state import journal_rows
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.transaction.reporting import Asker


class Step(Struct, frozen=True, omit_defaults=True):
    """One folder's way. `source` and `target` are under `sessions/`, `shelf` is under `steward/`."""

    slot: int
    source: str | None = None  # None for a folder that was built in staging
    target: str | None = None
    shelf: str | None = None
    logs: list[str] = []  # staged files that replace the folder's own on the way
    origin: str | None = None  # under `steward/`: a folder that comes into the store as it is


class Proof(Struct, frozen=True):
    """An append is complete if the log has an event with this data, from this `seq` on."""

    session: str
    seq: int
    digest: str


class Unit(Struct, omit_defaults=True):
    """What happens together or not at all, such as a parent with its children."""

    results: list[Result]
    steps: list[Step] = []
    change: Change = msgspec.field(default_factory=Change)
    relabel: list[str] = []  # ids whose title, time or `cwd` the sidebar must learn
    is_creation: bool = False
    replaces_history: bool = False  # so that nothing cached about the old events survives
    notes: dict[str, str] = {}  # files to write under `steward/`
    discard: list[str] = []  # and to remove there


class Entry(Struct):
    version: Literal[1]
    id: str
    job: str
    task: int
    cause: str
    action: str
    units: list[Unit]
    proof: Proof | None = None
    askers: dict[str, Asker] = {}  # by id, when it serves several jobs

    @property
    def tasks(self) -> set[int]:
        return {self.task, *(asker.task for asker in self.askers.values())}

    @property
    def steps(self) -> list[Step]:
        return [step for unit in self.units for step in unit.steps]

    @property
    def sessions(self) -> set[str]:
        return {result.id for unit in self.units for result in unit.results}


def commit(state: Database, entry: Entry) -> None:
    journal_rows.add(state, entry.id, msgspec.json.encode(entry).decode())


def clear(state: Database, entry: Entry) -> None:
    journal_rows.remove(state, entry.id)


def entries(state: Database) -> dict[str, Entry]:
    return {key: msgspec.json.decode(text, type=Entry) for key, text in journal_rows.texts(state).items()}


def claiming(home: Home, transaction_id: str) -> AbstractContextManager[bool]:
    """Whoever can claim a transaction knows that its owner has died or given up."""
    return flock.claiming(home.run / f"transaction-{transaction_id}.claim")


def new_id() -> str:
    return os.urandom(8).hex()
