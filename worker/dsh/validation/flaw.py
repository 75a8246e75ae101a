"""One broken rule in one row."""

from typing import Any

from dsh_steward.worker.dsh.damage import Fault

Row = dict[str, Any]
FieldPath = tuple[str | int, ...]

MAX_QUOTED_CHARACTERS = 40


class Flaw(Exception):
    """It names fields and event types, never what anyone said: it goes to the audit."""

    fault = Fault.BAD_EVENT

    def __init__(self, cause: str, path: FieldPath = ()) -> None:
        """`path` leads from the row to the value at fault, if one value is."""
        steps = (f"[{step}]" if isinstance(step, int) else f".{shortened(step)}" for step in path)
        super().__init__(f"{''.join(steps)[1:]} {cause}".lstrip())
        self.cause = cause
        self.path = path


class Unreadable(Flaw):
    """dsh takes such a row for the end of the log, unless a turn ends after it."""


class OutOfSequence(Unreadable):
    fault = Fault.BAD_SEQ


class Irregular(Unreadable):
    """A version 3 row that dsh decodes, and then takes for unreadable all the same."""


def shortened(name: str) -> str:
    return name[:MAX_QUOTED_CHARACTERS].encode(errors="replace").decode()
