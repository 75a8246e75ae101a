"""A change to what dsh holds in memory. The file route and the bridge apply the same one."""

from msgspec import Struct

from dsh_steward.worker.dsh.projections import Label
from dsh_steward.worker.dsh.storage import Document


class Placement(Struct, frozen=True):
    id: str
    workspace: str | None  # a path; None leaves the session ungrouped
    before: str | None = None  # the member that it goes in front of; None puts it last


class Change(Struct, omit_defaults=True):
    """Applying it twice is the same as applying it once."""

    mend: bool = False  # first make the registry one that dsh accepts
    archive: list[str] = []
    only_if_closed: bool = False  # leave out of `archive` whatever is open or pinned by now
    restore: list[str] = []
    pin: list[str] = []
    forget: list[str] = []
    place: list[Placement] = []
    labels: list[Label] = []
    schedules: dict[str, Document] = {}

    def absorb(self, other: "Change") -> None:
        self.mend |= other.mend
        self.only_if_closed |= other.only_if_closed
        self.archive += other.archive
        self.restore += other.restore
        self.pin += other.pin
        self.forget += other.forget
        self.place += other.place
        self.schedules |= other.schedules
