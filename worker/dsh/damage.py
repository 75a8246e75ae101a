"""The ways in which a stored session can be wrong."""

from enum import StrEnum

from dsh_steward.worker.core.errors import Refusal


class Fault(StrEnum):
    # dsh lists no session at all
    MISPLACED = "misplaced"
    WRONG_VERSION = "wrong-version"
    LOOSE_LOG = "loose-log"
    RETIRED_KEY = "retired-key"
    # dsh hides the session
    NO_HEADER = "no-header"
    SHARED_FRAME = "shared-frame"
    UNKNOWN_KEY = "unknown-key"
    NEWER_VERSION = "newer-version"
    UNREADABLE = "unreadable"
    # dsh lists the session and cannot open it
    BAD_FRAME = "bad-frame"
    BAD_EVENT = "bad-event"
    BAD_SEQ = "bad-seq"
    # dsh has its history, but cannot show its page or take a prompt
    CANNOT_CONTINUE = "cannot-continue"
    # dsh may be fine with it
    OVER_LIMIT = "over-limit"


STORE_FAULTS = frozenset({Fault.MISPLACED, Fault.WRONG_VERSION, Fault.LOOSE_LOG, Fault.RETIRED_KEY})
# The header is sound, so the bytes behind it can still be copied.
BODY_FAULTS = frozenset(
    {Fault.BAD_FRAME, Fault.BAD_EVENT, Fault.BAD_SEQ, Fault.CANNOT_CONTINUE, Fault.OVER_LIMIT}
)


class Damage(Refusal):
    """The message never quotes a log, because it goes to the audit."""

    def __init__(self, fault: Fault, message: str) -> None:
        super().__init__(message)
        self.fault = fault
