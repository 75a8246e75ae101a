"""What receiving must know of a log, from one reading of it."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from msgspec import Meta, Raw, Struct

from dsh_steward.worker.core.clock import LATEST_MS
from dsh_steward.worker.dsh import attachments, events
from dsh_steward.worker.dsh.attachments import Attachment
from dsh_steward.worker.dsh.compose import Draft
from dsh_steward.worker.dsh.damage import Damage, Fault
from dsh_steward.worker.dsh.events import Event, Number
from dsh_steward.worker.dsh.summary import Summary


class Title(Struct, frozen=True):
    """One that the user gave. Of two, the later wins."""

    text: str
    time: Annotated[int, Meta(ge=0, le=LATEST_MS)]


class _Source(Struct):
    kind: str


class _Titled(Struct):
    title: str
    source: _Source | None = None


class _Splice(Struct, rename="camel"):
    target: Literal["next-turn", "next-step"]
    inserted: list[Raw]
    removed_count: Number = 0


_titled, _splice, _data = events.reader(_Titled), events.reader(_Splice), events.reader(dict[str, Any])


def title_in(event: Event) -> Title | None:
    """For a `session/title` event. None if dsh or the model chose the title."""
    found = _titled(event.data)
    return Title(found.title, event.time) if found.source and found.source.kind == "user" else None


def ends_inheritance(event: Event) -> bool:
    """Whether what a fork has from its source ends here."""
    return event.type == "session/end-seed" and _data(event.data).get("inherited") is True


class Contents:
    def __init__(self, inherited_events: int = 0) -> None:
        """Only a version 0 header counts a fork's inherited events. Later ones mark them in the log."""
        self.summary = Summary()
        self.attachments: list[Attachment] = []
        self.title: Title | None = None
        self.queued: dict[str, int] = {}  # inputs that dsh would run, by queue
        self.reminders: set[str] = set()  # the ids of those to come. Before 0.2, dsh kept them in the log
        self.ties: list[Draft] = []  # its own events that name its subagents, or describe it as one
        self._inherited_events = inherited_events

    def read(self, blocks: Iterable[bytes]) -> None:
        for block in blocks:
            self.attachments += attachments.named_in([block])
            rows = list(events.decode([block]))
            self.summary.fold(rows)
            for event in rows:
                if event.type in _NOTED:
                    self._note(event)

    def _note(self, event: Event) -> None:
        match event.type:
            case "session/title":
                self.title = title_in(event)
            case "agent/inbox/spliced":
                splice = _splice(event.data)
                left = self.queued.get(splice.target, 0) - splice.removed_count
                if left < 0 or splice.removed_count < 0:
                    raise Damage(Fault.BAD_EVENT, f"seq {event.seq} removes input that was never queued")
                self.queued[splice.target] = left + len(splice.inserted)
            case "session/end-seed":
                if ends_inheritance(event):
                    self.ties, self.reminders = [], set()
            case _ if event.seq < self._inherited_events:
                pass
            case "schedule/change":
                self._note_reminder(_data(event.data))
            case _:
                self.ties.append(Draft(event.type, _data(event.data)))

    def _note_reminder(self, change: dict[str, Any]) -> None:
        match change:
            case {"operation": "create", "schedule": {"id": str(reminder)}}:
                self.reminders.add(reminder)
            case {"id": str(reminder)} if "acceptedAt" not in change:  # with that, it recurs
                self.reminders.discard(reminder)


_NOTED = frozenset(
    {
        "agent-preset/selected",
        "agent/inbox/spliced",
        "schedule/change",
        "session/end-seed",
        "session/title",
        "subagent/catalog",
        "subagent/descriptor",
    }
)
