"""Holds each version 4 event against itself and against all that came before it."""

from collections.abc import Callable

from dsh_steward.worker.dsh.header import Header
from dsh_steward.worker.dsh.validation import current, sending, surface
from dsh_steward.worker.dsh.validation.flaw import Flaw, Row
from dsh_steward.worker.dsh.validation.references import References
from dsh_steward.worker.dsh.validation.shapes import require
from dsh_steward.worker.dsh.validation.surface import Surface
from dsh_steward.worker.dsh.validation.turns import Turns
from dsh_steward.worker.dsh.validation.views import Views
from dsh_steward.worker.dsh.validation.vocabulary import DELIVERY, END_OF_SEED, SURFACE

_Check = Callable[[Row], None]


def _checks(turns: Turns, shown: Surface, references: References) -> dict[str, tuple[_Check, ...]]:
    return {
        "turn/start": (turns.start_turn, shown.pass_turn_boundary),
        "turn/end": (turns.end_turn, shown.pass_turn_boundary),
        "step/start": (turns.start_step,),
        "step/end": (turns.end_step,),
        "request/header": (turns.request, references.request),
        "request/context": (turns.require_turn,),
        "system/message": (turns.require_step, shown.place),
        "developer/message": (turns.require_step, references.developer_message, shown.place),
        "user/message": (shown.place, references.user_message),
        "assistant/message": (turns.reply, shown.place),
        "assistant/attempt": (turns.require_step,),
        "tool/call": (turns.start_call,),
        "tool/result": (turns.end_call, shown.place),
        "tool/ptc-dispatch-start": (turns.dispatch,),
        "tool/ptc-dispatch": (turns.dispatch,),
        "llm/retry": (turns.schedule_retry,),
        "llm/retry-started": (turns.start_retry,),
        "compaction/start": (shown.start_compaction,),
        "compaction/summary": (shown.summarize,),
        "compaction/prune": (shown.prune,),
        "compaction/end": (shown.end_compaction,),
        "image/offload": (shown.offload_images,),
        "session/title": (references.title,),
        "session/title-llm-request": (references.title,),
        "command/run": (references.run_command,),
        "command/done": (references.end_command,),
        "subagent/catalog": (references.list_child,),
        DELIVERY: (references.delivery,),
        END_OF_SEED: (references.end_seed, shown.restart),
    }


class History:
    """An event that raises a `Flaw` has changed nothing, so a repair can try it again."""

    def __init__(self, header: Header) -> None:
        self._header = header
        self.turns = Turns()
        self.surface = Surface(self.turns)
        self.references = References(header)
        self.views = Views(header.origin == "subagent")
        self._checks = _checks(self.turns, self.surface, self.references)
        self.is_strict = False  # whether to refuse an event that dsh would only fail on later

    def add(self, row: Row) -> None:
        """`row` is of a type that dsh knows, with its `sourceEventSeqs` written out."""
        kind = row["type"]
        if kind in SURFACE:
            surface.require_placement(row)
        elif len(row) > 4:
            surface.require_no_placement(row)
        if shape := current.SHAPES.get(kind):
            require(row["data"], shape)
        if rule := current.RULES.get(kind):
            rule(row)
        if (flaw := self.views.see(row)) and self.is_strict:
            raise flaw
        if self.is_strict and kind in SURFACE and sending.applies_to(self.turns.config):
            self._require_sendable(row)
        for check in self._checks.get(kind, ()):
            check(row)

    @staticmethod
    def _require_sendable(row: Row) -> None:
        if flaw := sending.flaw_in(row["type"], surface.message_of(row)):
            raise flaw

    def finish(self) -> None:
        if flaw := self.surface.crossing or self.references.unless_inherited:
            raise flaw
        if self._header.is_seeded and not self.references.has_inherited:
            raise Flaw("the header says that this is a fork, but nothing marks the end of what it inherited")
