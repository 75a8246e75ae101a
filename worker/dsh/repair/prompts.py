"""A prompt is stored twice: when it is queued, and when the model gets it. Either can stand for the other."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager

from dsh_steward.worker.dsh.repair.writer import Writer
from dsh_steward.worker.dsh.validation.flaw import Row
from dsh_steward.worker.dsh.validation.shapes import member


class Prompts:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._views = writer.reader.history.views
        self._taken: list[Row] = []  # from the queue in this turn, and not yet seen as a message
        self._has_prompt = False

    def start_turn(self) -> None:
        self._taken, self._has_prompt = [], False

    @contextmanager
    def watching(self, row: Row) -> Iterator[None]:
        """Notes what the row, which the block writes, takes from the queue."""
        before = self._views.inbox
        yield
        if self._views.inbox is not before and "outcome" not in row["data"]:
            target = row["data"]["target"]
            self._taken += [each for each in before[target] if each not in self._views.inbox[target]]

    def take_from_queue(self, message: Row) -> None:
        """If the row that did so is lost, dsh would run the prompt again."""
        for target, waiting in self._views.inbox.items():
            if not self.queued_copy(message) and (index := _find(message, waiting)) is not None:
                self._taken.append(waiting[index])
                removal = {"target": target, "start": index, "removedCount": 1, "inserted": []}
                self._writer.add("agent/inbox/spliced", removal)

    def queued_copy(self, message: Row) -> Row:
        index = _find(message, self._taken)
        return {} if index is None else copy.deepcopy(self._taken[index])

    def note_delivered(self, message: Row) -> None:
        self._has_prompt |= _is_human(message)
        if (index := _find(message, self._taken)) is not None:
            del self._taken[index]

    def undelivered(self) -> list[Row]:
        """Call it when a reply begins. A turn that has a reply had its prompt."""
        lost = [] if self._has_prompt else copy.deepcopy(list(filter(_is_human, self._taken)))
        self._has_prompt = True
        return lost


def _is_human(message: Row) -> bool:
    return bool(member(message.get("source"), "kind") == "user")


def _find(message: Row, among: list[Row]) -> int | None:
    key = "id" if type(message.get("id")) is str and message["id"] else "content"
    return next((index for index, each in enumerate(among) if each.get(key) == message.get(key)), None)
