"""What dsh will do with a log."""

from msgspec import Struct

from dsh_steward.worker.dsh.damage import Damage, Fault
from dsh_steward.worker.dsh.validation.references import Child


class Problem(Struct, frozen=True, array_like=True):
    fault: Fault
    cause: str


class Verdict(Struct, array_like=True):
    """It depends on the log alone. Whether a preset or an image is there is for the caller to see."""

    problem: Problem | None = None  # why dsh does not open the log, or cannot continue it
    upgrade: str | None = None  # why dsh 0.2.1 refuses a version 0 log that dsh 0.1.1 is content with
    ignored: str | None = None  # why dsh reads no further than some row, and opens what came before
    is_torn: bool = False  # the last write was cut short, which dsh mends by itself
    events: int = 0
    has_title: bool = False
    is_at_rest: bool = False  # no turn or compaction is open, so a whole new turn can follow
    preset: str | None = None
    images: list[str] = []  # the attachments that each request reads
    children: dict[str, Child] = {}  # the subagents that it lists
    as_child: Child | None = None  # what a subagent says of itself

    def problem_for(self, is_upgraded: bool) -> Problem | None:
        """`is_upgraded` says whether the home is used with a dsh newer than 0.1.1."""
        if is_upgraded and self.upgrade and (not self.problem or self.problem.fault is Fault.CANNOT_CONTINUE):
            return Problem(Fault.BAD_EVENT, self.upgrade)
        return self.problem

    def require_usable(self) -> None:
        """Raises `Damage` unless the dsh that wrote the log opens it and can continue it."""
        if self.problem:
            raise Damage(self.problem.fault, self.problem.cause)
