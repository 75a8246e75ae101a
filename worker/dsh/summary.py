"""What a log amounts to, folded one event at a time."""

from collections.abc import Iterable
from typing import Any

from msgspec import Raw, Struct

from dsh_steward.worker.dsh.damage import Damage, Fault
from dsh_steward.worker.dsh.events import Event, Number, reader


class _Source(Struct):
    kind: str


class _UserMessage(Struct):
    source: _Source


class _Title(Struct):
    title: str


class _Turn(Struct):
    turn: Number


class _Step(Struct):
    step: Number


class _Directory(Struct):
    cwd: str


class _Sandbox(Struct):
    mode: str


class _Preset(Struct):
    preset: str


class _Approval(Struct):
    policy: str | None = None


class _AgentPreset(Struct, rename="camel"):
    agent_preset: str | None = None


class _Packed(Struct):
    texts: list[Raw] = []
    args: list[Raw] = []


_user_message, _title, _turn, _step = reader(_UserMessage), reader(_Title), reader(_Turn), reader(_Step)
_directory, _sandbox, _preset, _packed = (
    reader(_Directory),
    reader(_Sandbox),
    reader(_Preset),
    reader(_Packed),
)
_approval, _agent_preset = reader(_Approval), reader(_AgentPreset)

MAX_PAST_SANDBOXES = 8  # dsh has three; any other counts as the widest
MAX_PACKED_BYTES = 4 << 20
MAX_TITLE_CHARACTERS = 1000


class Summary(Struct, array_like=True):
    next_seq: int = 0
    title: str | None = None
    last_prompt_at: int | None = None
    messages: int = 0  # human prompts and replies
    turn: int = 0
    step: int = 0
    in_turn: bool = False
    in_step: bool = False
    has_surface: bool = False  # whether any message is there for the model to see
    working_directory: str | None = None  # None unless the agent ever changed it
    sandbox: str | None = None
    permission_preset: str | None = None
    approval: str | None = None
    first_sandbox: str | None = None  # the default when it was created
    agent_preset: str | None = None  # None unless it was changed from the header's
    past_sandboxes: tuple[str | None, ...] = ()  # each that a turn has ended with, as a fork would inherit it

    @property
    def blank(self) -> bool:
        return self.turn == 0

    def fold(self, events: Iterable[Event]) -> None:
        for event in events:
            if event.seq == self.next_seq:
                if handle := _HANDLERS.get(event.type):
                    handle(self, event)
                self.next_seq += 1
            elif event.seq0 == self.next_seq:
                if len(event.data) > MAX_PACKED_BYTES:  # each chunk would take fifty times its size
                    raise Damage(
                        Fault.OVER_LIMIT, f"a run of chunks is over the limit of {MAX_PACKED_BYTES >> 20} MiB"
                    )
                run = _packed(event.data)
                self.next_seq += len(run.texts) + len(run.args)
            else:
                found = max(event.seq, event.seq0)
                raise Damage(Fault.BAD_SEQ, f"seq {found} stands where {self.next_seq} belongs")

    def _on_user_message(self, event: Event) -> None:
        self.has_surface = True
        if not event.is_copy and _user_message(event.data).source.kind == "user":
            self.messages += 1
            self.last_prompt_at = event.time

    def _on_reply(self, event: Event) -> None:
        self.messages += not event.is_copy

    def _on_system_message(self, _: Event) -> None:
        self.has_surface = True

    def _on_title(self, event: Event) -> None:
        self.title = _title(event.data).title[:MAX_TITLE_CHARACTERS]

    def _on_turn_start(self, event: Event) -> None:
        self.turn, self.step, self.in_turn = max(_turn(event.data).turn, 1), 0, True

    def _on_turn_end(self, _: Event) -> None:
        self.in_turn = self.in_step = False
        if self.sandbox not in self.past_sandboxes:
            self.past_sandboxes = (*self.past_sandboxes[-MAX_PAST_SANDBOXES:], self.sandbox)

    def _on_step_start(self, event: Event) -> None:
        self.step, self.in_step = _step(event.data).step, True

    def _on_step_end(self, _: Event) -> None:
        self.in_step = False

    def _on_directory(self, event: Event) -> None:
        self.working_directory = _directory(event.data).cwd

    def _on_sandbox(self, event: Event) -> None:
        self.sandbox = _sandbox(event.data).mode
        self.first_sandbox = self.first_sandbox or self.sandbox

    def _on_approval(self, event: Event) -> None:
        self.approval = _approval(event.data).policy

    def _on_agent_preset(self, event: Event) -> None:
        self.agent_preset = _agent_preset(event.data).agent_preset

    def _on_preset(self, event: Event) -> None:
        self.permission_preset = _preset(event.data).preset


_HANDLERS: dict[str, Any] = {
    "user/message": Summary._on_user_message,
    "assistant/message": Summary._on_reply,
    "system/message": Summary._on_system_message,
    "session/title": Summary._on_title,
    "turn/start": Summary._on_turn_start,
    "turn/end": Summary._on_turn_end,
    "step/start": Summary._on_step_start,
    "step/end": Summary._on_step_end,
    "working-directory/change": Summary._on_directory,
    "sandbox/mode": Summary._on_sandbox,
    "permission/preset": Summary._on_preset,
    "approval/policy": Summary._on_approval,
    "agent-preset/selected": Summary._on_agent_preset,
}
