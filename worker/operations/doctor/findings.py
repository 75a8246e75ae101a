"""What the doctor can find, what each costs the user, and its remedy."""

from enum import StrEnum
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from dsh_steward.worker.dsh.damage import Fault

Severity = Literal["fatal", "damage", "notice"]


class Kind(StrEnum):
    """What can be wrong beside the faults of a single log."""

    DOUBLED = "doubled"
    MIXED_ENCODING = "mixed-encoding"
    REGISTRY = "registry"
    REGISTRY_VERSION = "registry-version"
    OLD_GENERATION = "old-generation"
    LINKED = "linked"
    ZERO_TAIL = "zero-tail"
    MISSING_PRESET = "missing-preset"
    MISSING_ATTACHMENT = "missing-attachment"
    UPGRADE = "upgrade"
    TORN = "torn"
    IGNORED_ROWS = "ignored-rows"
    MISSING_PROJECT = "missing-project"
    UNGROUPED = "ungrouped"
    LOST_TITLE = "lost-title"
    OVERSIZED_CACHE = "oversized-cache"
    STALE_ID = "stale-id"
    UNFINISHED = "unfinished"


class Finding(Struct, frozen=True):
    kind: str
    severity: Severity
    file: str
    session_id: str | None
    cause: str
    cost: str
    remedy: str
    fixable: bool  # by a plain `doctor --fix`


class _Advice(NamedTuple):
    severity: Severity
    cost: str
    remedy: str
    fixable: bool = False


def _fixed(severity: Severity, cost: str, remedy: str) -> _Advice:
    return _Advice(severity, cost, f"`doctor --fix` {remedy}", fixable=True)


def _fatal(remedy: str) -> _Advice:
    return _fixed("fatal", "dsh lists no session at all", remedy)


_HIDDEN = "dsh hides this session"
_UNOPENED = "dsh cannot open this session"
_STUCK = "this session cannot go on"
_MENDS = "mends the log, and keeps every prompt and reply that can be read"

_ADVICE: dict[str, _Advice] = {
    Fault.MISPLACED: _fatal("files it where its header says"),
    Fault.LOOSE_LOG: _fatal("files it where its header says"),
    Fault.WRONG_VERSION: _fatal("makes the file's name and its header agree"),
    Fault.RETIRED_KEY: _fatal("drops the key"),
    Kind.DOUBLED: _fatal("keeps the longer copy and moves the other to the quarantine"),
    Kind.MIXED_ENCODING: _fatal("stores the same lines in the home's encoding"),
    Kind.REGISTRY: _fatal("mends it, and keeps every workspace, pin and archive mark that can be read"),
    Kind.OLD_GENERATION: _fixed("damage", "an older dsh may list no session at all", "mends it"),
    Fault.NO_HEADER: _fixed("damage", _HIDDEN, "gives it a header, or quarantines it if nothing can be read"),
    Fault.SHARED_FRAME: _fixed("damage", _HIDDEN, "gives the header a frame of its own"),
    Fault.UNKNOWN_KEY: _fixed("damage", _HIDDEN, "drops the key"),
    Kind.LINKED: _fixed("damage", _HIDDEN, "replaces the link with a copy"),
    Fault.BAD_FRAME: _fixed("damage", _UNOPENED, "keeps what can be read before, in and after that frame"),
    Fault.BAD_EVENT: _fixed("damage", _UNOPENED, _MENDS),
    Fault.BAD_SEQ: _fixed("damage", _UNOPENED, _MENDS),
    Kind.ZERO_TAIL: _fixed("damage", _UNOPENED, "cuts off the zeros"),
    Fault.CANNOT_CONTINUE: _fixed("damage", _STUCK, _MENDS),
    Kind.MISSING_PRESET: _fixed(
        "damage", _STUCK, "switches it to the standard preset; or install that preset"
    ),
    Kind.MISSING_ATTACHMENT: _fixed("damage", _STUCK, "lets it go on without the image; or restore the file"),
    Fault.NEWER_VERSION: _Advice("damage", _HIDDEN, "upgrade dsh and dsh-steward; the file is left alone"),
    Fault.UNREADABLE: _Advice("damage", "dsh may list no session at all", "check its owner and permissions"),
    Kind.REGISTRY_VERSION: _Advice("damage", "this tool can change nothing", "upgrade dsh-steward"),
    Kind.UPGRADE: _Advice(
        "notice",
        "none with dsh 0.1.1, but dsh 0.2.1 will refuse this log",
        "when you leave dsh 0.1.1, run `doctor --fix --upgrade`",
    ),
    Kind.TORN: _fixed("notice", "at most the last unfinished line is lost", "keeps the whole lines"),
    Kind.IGNORED_ROWS: _fixed("notice", "dsh opens the session without what follows", _MENDS),
    Kind.UNGROUPED: _fixed(
        "notice", "the sidebar shows it apart from its project", "puts it in that workspace"
    ),
    Kind.LOST_TITLE: _fixed(
        "notice", "the sidebar shows no title until it is opened", "takes it from the log"
    ),
    Kind.OVERSIZED_CACHE: _fixed("notice", "dsh starts slowly", "keeps only each session's title and time"),
    Fault.OVER_LIMIT: _Advice("notice", "this tool cannot read all of it", "none; the file is left alone"),
    Kind.MISSING_PROJECT: _Advice("notice", "its sessions cannot continue", "`move --from OLD --to NEW`"),
    Kind.STALE_ID: _Advice("notice", "none", "if the session is gone for good, `doctor --fix ID` forgets it"),
    Kind.UNFINISHED: _Advice("notice", "its sessions may be out of sight", "any other command finishes it"),
}


def finding(kind: str, file: Path | str, session_id: str | None, cause: str) -> Finding:
    severity, cost, remedy, fixable = _ADVICE[kind]
    printable = str(file).encode(errors="replace").decode()
    return Finding(str(kind), severity, printable, session_id, cause, cost, remedy, fixable)


def first_damage(causes: dict[str, str]) -> str | None:
    """Of causes by kind, the first that is more than a notice."""
    return next((cause for kind, cause in causes.items() if _ADVICE[kind].severity != "notice"), None)
