"""A change to what dsh holds in memory. The file route and the bridge apply the same one."""

from pathlib import PurePosixPath, PureWindowsPath

from msgspec import Struct, field

from dsh_steward.worker.dsh.paths import is_windows_path
from dsh_steward.worker.dsh.projections import Label
from dsh_steward.worker.dsh.storage import Document


class Placement(Struct, frozen=True):
    id: str
    workspace: str | None  # a path; None leaves the session ungrouped
    before: str | None = None  # the member that it goes in front of; None puts it last


class Arrangement(Struct, frozen=True):
    """A workspace as it is to be. It is made if there is none, even where its folder is missing."""

    path: str
    title: str
    ahead_of: str | None = None  # a workspace's path, or else it goes last; None leaves it where it is


def default_title(path: str) -> str:
    """What dsh calls a workspace until the user renames it."""
    return (PureWindowsPath if is_windows_path(path) else PurePosixPath)(path).name or path


class Change(Struct, omit_defaults=True):
    """Applying it twice is the same as applying it once."""

    mend: bool = False  # first make the registry one that dsh accepts
    archive: list[str] = []
    # Leave out of `archive` whatever is in use or pinned by now. Stored journals have the other name.
    only_if_unused: bool = field(default=False, name="only_if_closed")
    restore: list[str] = []
    pin: list[str] = []
    forget: list[str] = []
    place: list[Placement] = []
    labels: list[Label] = []
    schedules: dict[str, Document] = {}
    arrange: list[Arrangement] = []
    reorder: dict[str, list[str]] = {}  # by workspace: these members take their places in this order
    retire: dict[str, list[str]] = {}  # a workspace is removed if it has no members but these

    @property
    def edits_registry(self) -> bool:
        marks = self.archive, self.restore, self.pin, self.forget
        return any((self.mend, *marks, self.place, self.arrange, self.reorder, self.retire))

    def absorb(self, other: "Change") -> None:
        self.mend |= other.mend
        self.only_if_unused |= other.only_if_unused
        self.archive += other.archive
        self.restore += other.restore
        self.pin += other.pin
        self.forget += other.forget
        self.place += other.place
        self.schedules |= other.schedules
        self.arrange += other.arrange
        self.reorder |= other.reorder
        self.retire |= other.retire
