"""What the doctor can find, what each costs the user, and its remedy."""

from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from dsh_steward.worker.dsh.damage import Fault

Severity = Literal["fatal", "damage", "notice"]


class Finding(Struct, frozen=True):
    kind: str
    severity: Severity
    file: str
    session_id: str | None
    cause: str
    cost: str
    remedy: str


class _Advice(NamedTuple):
    severity: Severity
    cost: str
    remedy: str


def _fatal(remedy: str) -> _Advice:
    return _Advice("fatal", "dsh lists no session at all", f"`doctor --fix` {remedy}")


def _hidden(remedy: str) -> _Advice:
    return _Advice("damage", "dsh hides this session", remedy)


_QUARANTINE = "`doctor --fix` moves it to the quarantine; restore it from a backup if you have one"
_UNOPENABLE = _Advice("damage", "dsh cannot open this session", _QUARANTINE)

_ADVICE: dict[str, _Advice] = {
    Fault.MISPLACED: _fatal("files it where its header says"),
    Fault.LOOSE_LOG: _fatal("files it where its header says, or moves it to the quarantine"),
    Fault.WRONG_VERSION: _fatal("names the file after its header"),
    Fault.RETIRED_KEY: _fatal("drops the key"),
    "doubled": _fatal("keeps the longer copy and moves the other to the quarantine"),
    "mixed-encoding": _fatal("stores the same lines in the home's encoding"),
    "registry": _fatal("mends it, or lets dsh rebuild it if it cannot be read"),
    "old-generation": _Advice("damage", "an older dsh may list no session at all", "`doctor --fix` mends it"),
    Fault.NO_HEADER: _hidden(_QUARANTINE),
    Fault.SHARED_FRAME: _hidden("`doctor --fix` gives the header a frame of its own"),
    Fault.UNKNOWN_KEY: _hidden("`doctor --fix` drops the key"),
    Fault.NEWER_VERSION: _hidden("upgrade dsh and dsh-steward; the file is left alone"),
    Fault.UNREADABLE: _Advice("damage", "dsh may list no session at all", "check its owner and permissions"),
    "linked": _hidden("`doctor --fix` replaces the link with a copy"),
    Fault.BAD_FRAME: _UNOPENABLE,
    Fault.BAD_EVENT: _UNOPENABLE,
    Fault.BAD_SEQ: _UNOPENABLE,
    "zero-tail": _Advice("damage", "dsh cannot open this session", "`doctor --fix` cuts off the zeros"),
    "torn": _Advice(
        "damage", "at most the last unfinished line is lost", "`doctor --fix` keeps the whole lines"
    ),
    Fault.OVER_LIMIT: _Advice("notice", "this tool cannot read all of it", "none; the file is left alone"),
    "registry-version": _Advice("damage", "this tool can change nothing", "upgrade dsh-steward"),
    "missing-project": _Advice("notice", "its sessions cannot continue", "`move --from OLD --to NEW`"),
    "stale-id": _Advice("notice", "none", "`doctor --fix` removes it"),
    "unfinished": _Advice("notice", "its sessions may be out of sight", "any other command finishes it"),
}
LEFT_ALONE = frozenset({Fault.NEWER_VERSION, Fault.UNREADABLE, Fault.OVER_LIMIT})


def finding(kind: str, file: Path | str, session_id: str | None, cause: str) -> Finding:
    severity, cost, remedy = _ADVICE[kind]
    return Finding(
        str(kind), severity, str(file).encode(errors="replace").decode(), session_id, cause, cost, remedy
    )
