"""What belongs to a conversation besides its log. Whatever moves, carries or erases one starts here."""

from collections.abc import Iterable

from msgspec import Struct

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.dsh import attachments, schedule
from dsh_steward.worker.dsh.attachments import Attachment
from dsh_steward.worker.dsh.log import Log
from dsh_steward.worker.dsh.registry import Registry
from dsh_steward.worker.dsh.storage import Document
from dsh_steward.worker.steward import Steward


class Member(Struct, frozen=True):
    """One session, with what dsh keeps about it outside its folder."""

    session: Session
    workspace: str | None  # a path
    archived: bool
    pinned: bool


class Belongings(Struct, frozen=True):
    """A fork is not among them: it is a conversation of its own."""

    members: list[Member]  # the conversation, then its subagents at any depth, each after its parent
    schedules: dict[str, Document]

    @property
    def root(self) -> Member:
        return self.members[0]

    @property
    def title(self) -> str | None:
        """It is an event, so it travels in the log. The sidebar learns it through `Unit.relabel`."""
        return self.root.session.title

    @property
    def sessions(self) -> list[Session]:
        return [member.session for member in self.members]

    def attachments(self, home: Home) -> list[Attachment]:
        """Reads the logs, and raises Damage if one cannot be read to its end.

        Whoever decodes them anyway passes the lines to `attachments.named_in` instead.
        """
        found = []
        for session in self.sessions:
            with Log(f"{home.sessions}/{session.folder}/{session.log}") as log:
                found += attachments.of_log(log)
        return attachments.distinct(found)


def of(steward: Steward, sessions: Iterable[Session]) -> list[Belongings]:
    """In order, as the catalog has them. A subagent whose parent is among them goes with that."""
    families = steward.catalog.families(without_followers(sessions))
    return of_families(steward.home, Registry.read(steward.home.storages), families.values())


def of_families(home: Home, registry: Registry, families: Iterable[list[Session]]) -> list[Belongings]:
    """For families that the caller has found, and perhaps holds."""
    schedules = schedule.by_session(home.storages)
    return [
        Belongings(
            [
                Member(
                    each, registry.path_of(each.id), each.id in registry.archived, each.id in registry.pinned
                )
                for each in family
            ],
            {key: task for each in family for key, task in schedules.get(each.id, {}).items()},
        )
        for family in families
    ]


def without_followers(sessions: Iterable[Session]) -> list[Session]:
    sessions = list(sessions)
    named = {session.id for session in sessions}
    return [session for session in sessions if session.parent not in named]
