"""Holds each version 4 event against itself and against all that came before it."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

from dsh_steward.worker.dsh.header import Header
from dsh_steward.worker.dsh.validation import current, surface
from dsh_steward.worker.dsh.validation.flaw import Flaw, Row
from dsh_steward.worker.dsh.validation.references import References
from dsh_steward.worker.dsh.validation.shapes import require
from dsh_steward.worker.dsh.validation.surface import Surface
from dsh_steward.worker.dsh.validation.turns import Turns
from dsh_steward.worker.dsh.validation.views import Views
from dsh_steward.worker.dsh.validation.vocabulary import DELIVERY, END_OF_SEED, SURFACE

_Check = Callable[[Any, Row], None]
_CHECKS: dict[str, tuple[_Check, ...]] = {
    "turn/start": (Turns.start_turn, Surface.pass_turn_boundary),
    "turn/end": (Turns.end_turn, Surface.pass_turn_boundary),
    "step/start": (Turns.start_step,),
    "step/end": (Turns.end_step,),
    "request/header": (Turns.request, References.request),
    "request/context": (Turns.require_turn,),
    "system/message": (Turns.require_step, Surface.place),
    "developer/message": (Turns.require_step, References.developer_message, Surface.place),
    "user/message": (Surface.place, References.user_message),
    "assistant/message": (Turns.reply, Surface.place),
    "assistant/attempt": (Turns.require_step,),
    "tool/call": (Turns.start_call,),
    "tool/result": (Turns.end_call, Surface.place),
    "tool/ptc-dispatch-start": (Turns.dispatch,),
    "tool/ptc-dispatch": (Turns.dispatch,),
    "llm/retry": (Turns.schedule_retry,),
    "llm/retry-started": (Turns.start_retry,),
    "compaction/start": (Surface.start_compaction,),
    "compaction/summary": (Surface.summarize,),
    "compaction/prune": (Surface.prune,),
    "compaction/end": (Surface.end_compaction,),
    "image/offload": (Surface.offload_images,),
    "session/title": (References.title,),
    "session/title-llm-request": (References.title,),
    "command/run": (References.run_command,),
    "command/done": (References.end_command,),
    "subagent/catalog": (References.list_child,),
    DELIVERY: (References.delivery,),
    END_OF_SEED: (References.end_seed, Surface.restart),
}
# Each check with the way to its owner, which is the attribute named after its class.
_OWNED_CHECKS = {
    kind: [(attrgetter(check.__qualname__.partition(".")[0].lower()), check) for check in checks]
    for kind, checks in _CHECKS.items()
}


class History:
    """An event that raises a `Flaw` has changed nothing, so a repair can try it again."""

    def __init__(self, header: Header) -> None:
        self._header = header
        self.turns = Turns()
        self.surface = Surface(self.turns)
        self.references = References(header)
        self.views = Views(header.origin == "subagent")
        self.is_strict = False  # whether to refuse an event that only a view would fail on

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
        for owner, check in _OWNED_CHECKS.get(kind, ()):
            check(owner(self), row)

    def finish(self) -> None:
        if flaw := self.surface.crossing or self.references.unless_inherited:
            raise flaw
        if self._header.is_seeded and not self.references.has_inherited:
            raise Flaw("the header says that this is a fork, but nothing marks the end of what it inherited")
