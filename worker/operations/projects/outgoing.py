"""Exports what the mirror lacks, as new files only.

Nothing is exported twice, and a conversation goes on only where its earlier additions are checked
out. So git never finds a file of ours in its way, and one branch's transcript stays off the others.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core import durable
from dsh_steward.worker.core.clock import now_ms
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.operations.projects import chains, layout
from dsh_steward.worker.operations.projects.layout import Addition
from dsh_steward.worker.operations.projects.mirror import Mirror, is_in_checkout, is_named, stamp
from dsh_steward.worker.operations.projects.packing import News
from dsh_steward.worker.operations.projects.screening import Screen
from dsh_steward.worker.queries import belongings
from dsh_steward.worker.queries.belongings import Belongings
from dsh_steward.worker.state import projects
from dsh_steward.worker.state.projects import OLDER_LOGS, Pairing
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.transaction.families import in_batches

EVENT = "session.exported"
ELSEWHERE = "its earlier turns are not in this checkout; `project include` exports it here"
OPEN_TURN_SECONDS = 300  # a turn that has been silent for longer may never end


class _Written(NamedTuple):
    conversation: Belongings
    addition: Addition
    title_stamp: int | None
    marked_at: int


def conversations(steward: Steward, root: Path) -> list[Belongings]:
    found = steward.catalog.within(str(root))
    ids = {session.id for session in found}
    outside = steward.catalog.with_ids(
        each.parent for each in found if each.parent and each.parent not in ids
    )
    return belongings.of(steward, (each for each in found if each.parent not in outside))


def home_stamp(conversation: Belongings) -> int:
    return stamp([conversation.root.archived, *(session.stamp for session in conversation.sessions)])


def is_wanted(conversation: Belongings, pairing: Pairing, chosen_only: bool) -> bool:
    if pairing.chosen is not None:
        return pairing.chosen
    return pairing.last is not None or not (chosen_only or conversation.root.session.kind == "blank")


def audit_interrupted(mirror: Mirror) -> None:
    """An addition that got its name just before a kill. It is then read like any other."""
    results = []
    for session_id, pairing in mirror.pairings.items():
        files = mirror.files.get(session_id)
        if pairing.writing and not (files and files.problem):
            if addition := files and files.additions.get(pairing.writing):
                results.append(Result(session_id, EVENT, after=addition.folder))
            mirror.edit(session_id).writing = None
    mirror.save(results)


class Outgoing:
    def __init__(self, mirror: Mirror, allow_secrets: Collection[str] = ()) -> None:
        self._mirror = mirror
        self._attempt = mirror.attempt
        self._allow_secrets = allow_secrets
        self._screen = Screen()
        self._scratch = mirror.root / layout.FOLDER_NAME / f".unfinished-{self._attempt.steward.id}"

    def run(self) -> None:
        mirror, steward = self._mirror, self._attempt.steward
        chosen_only = projects.is_chosen_only(steward.state, str(mirror.root))
        # A dry run has imported nothing, so what it would import looks different from the mirror.
        previewed = {result.id for result in self._attempt.preview}
        found = [each for each in conversations(steward, mirror.root) if mirror.covers(each.root.session.id)]
        found = [each for each in found if each.root.session.id not in previewed]
        due = []
        for conversation in found:
            with self._holding(conversation):
                due += [conversation] if self._is_due(conversation, chosen_only) else []
        self._remove_scratch()
        try:
            for batch in in_batches(due):
                written: list[_Written] = []
                for conversation in batch:
                    with self._holding(conversation):
                        written += self._write(conversation)
                self._publish(written)
        finally:
            self._remove_scratch()
        for conversation in found:
            self._note_members(conversation)
        mirror.save()

    def _is_due(self, conversation: Belongings, chosen_only: bool) -> bool:
        mirror, session_id = self._mirror, conversation.root.session.id
        pairing = mirror.pairing(session_id)
        if not is_wanted(conversation, pairing, chosen_only):
            return False
        if home_stamp(conversation) == pairing.home_stamp and (
            mirror.is_automatic or not pairing.not_exported
        ):
            return False
        if not pairing.last and (pairing.not_imported or session_id in mirror.waiting):
            return False  # the files that could not be taken in may hold all of it already
        if not pairing.last and not pairing.chosen and self._is_private(conversation.root.session):
            mirror.edit(session_id).chosen = False  # so that it stays out when the cause is gone
            return False
        if pairing.last and not is_in_checkout(pairing, mirror.files.get(session_id)):
            if not mirror.is_automatic:
                self._attempt.record(
                    Result(each, reason=ELSEWHERE) for each in self._attempt.without_result([session_id])
                )
            return False
        return not (mirror.is_automatic and self._is_mid_turn(conversation.sessions))

    def _is_private(self, session: Session) -> bool:
        """A worktree's conversation is another branch's, and a fork repeats all of an excluded one."""
        found = self._attempt.catalog.details([session.folder])[session.folder].header
        source = found.parent_session if found else None
        if source and self._mirror.pairing(source).chosen is False:
            return True
        return layout.is_in_worktree(self._mirror.root, session.cwd or "")

    def _is_mid_turn(self, sessions: list[Session]) -> bool:
        """Waiting for the end of a turn makes one file of it, and not one for each second."""
        details = self._attempt.catalog.details(session.folder for session in sessions).values()
        since_ns = (now_ms() - OPEN_TURN_SECONDS * 1000) * 10**6
        return any(
            each.summary.in_turn and each.checkpoint and each.checkpoint.modified_ns > since_ns
            for each in details
        )

    def _write(self, conversation: Belongings) -> list[_Written]:
        mirror, root, sessions = self._mirror, conversation.root, conversation.sessions
        if damaged := next((session for session in sessions if session.fault), None):
            raise Refusal(f"{damaged.id} is damaged ({damaged.problem}); run `dsh-steward doctor`")
        pairing = mirror.edit(root.session.id)
        last = mirror.files[root.session.id].additions.get(pairing.last) if pairing.last else None
        with ExitStack() as held:
            news = News(self._attempt.home, held, sessions, last and chains.described(last, root.session.id))
            has_gone_on = self._has_gone_on(news, pairing, sessions)
            title_stamp = stamp([news.title.text]) if news.title else pairing.title_stamp
            is_renamed = title_stamp != pairing.title_stamp
            is_marked = root.archived != pairing.archived
            if not has_gone_on and not (pairing.last and (is_renamed or is_marked)):
                pairing.home_stamp, pairing.not_exported = home_stamp(conversation), None
                return []
            news.require_attachments()
            if not is_named(self._allow_secrets, (session.id for session in sessions)):
                news.require_no_credential(self._screen)
            folder = (
                last.folder
                if last
                else layout.export_folder(mirror.root, root.session.cwd or "", root.session.id)
            )
            addition = Addition.after(last, folder)
            marked_at = now_ms() if is_marked else max(pairing.marked_at, root.session.last_active or 0)
            if not self._attempt.dry_run:
                with open(self._scratch_file(addition), "xb", opener=durable.private) as file:
                    news.write(
                        file,
                        self._attempt.job,
                        with_logs=has_gone_on,
                        archived=root.archived,
                        marked_at=marked_at,
                    )
        return [_Written(conversation, addition, title_stamp, marked_at)]

    @staticmethod
    def _has_gone_on(news: News, pairing: Pairing, sessions: list[Session]) -> bool:
        if pairing.last is None:
            return news.says_something or bool(pairing.chosen)
        if news.is_resumed:
            return news.says_something
        # The mirror has it in other bytes, as after an upgrade. Older logs came without their attachments.
        has_other_messages = sum(session.messages for session in sessions) != pairing.messages
        return has_other_messages or (pairing.last == OLDER_LOGS and bool(news.attachments))

    def _scratch_file(self, addition: Addition) -> Path:
        """In a folder that git ignores, so that it never sees half a file."""
        if not durable.exists(self._scratch):
            (durable.make_directory(self._scratch) / ".gitignore").write_bytes(b"*\n")
        return self._scratch / addition.name

    def _remove_scratch(self) -> None:
        if not self._attempt.dry_run and durable.exists(self._scratch):
            durable.remove(self._scratch)
            with suppress(OSError):
                self._scratch.parent.rmdir()  # if nothing was exported after all

    def _publish(self, written: list[_Written]) -> None:
        """Each is audited once its file is there, and `writing` lets the next sync do that after a kill."""
        mirror = self._mirror
        if written and not self._attempt.dry_run:
            durable.sync_all([str(self._scratch / each.addition.name) for each in written])
            for each in written:
                mirror.edit(each.conversation.root.session.id).writing = each.addition.name
            mirror.save()
            written = [each for each in written if self._rename(each)]
            folders = {Path(each.addition.folder) for each in written}
            above = {path for folder in folders for path in folder.parents[:3]}
            durable.sync_all([str(path) for path in folders | above])
        listed = set(self._attempt.without_result(each.conversation.root.session.id for each in written))
        mirror.save([self._remember(each, listed) for each in written])

    def _rename(self, written: _Written) -> bool:
        with self._holding(written.conversation):
            folder = durable.make_directory(Path(written.addition.folder))
            os.rename(self._scratch / written.addition.name, folder / written.addition.name)
            return True
        return False

    def _remember(self, written: _Written, listed: set[str]) -> Result:
        """A job lists one result for each id, and that it has diverged matters more than this."""
        conversation, addition = written.conversation, written.addition
        session_id = conversation.root.session.id
        pairing = self._mirror.edit(session_id)
        pairing.last, pairing.writing, pairing.not_exported = addition.name, None, None
        pairing.seen.add(addition.name)
        pairing.home_stamp = home_stamp(conversation)
        pairing.messages = sum(session.messages for session in conversation.sessions)
        pairing.archived, pairing.marked_at = conversation.root.archived, written.marked_at
        pairing.title_stamp = written.title_stamp
        return Result(session_id, EVENT, after=addition.folder, follower=session_id not in listed)

    def _note_members(self, conversation: Belongings) -> None:
        is_mirrored = self._mirror.pairing(conversation.root.session.id).last is not None
        for session in conversation.sessions:
            pairing = self._mirror.pairing(session.id)
            if not pairing.was_here or pairing.is_mirrored != is_mirrored:
                pairing = self._mirror.edit(session.id)
                pairing.was_here, pairing.is_mirrored = True, is_mirrored

    @contextmanager
    def _holding(self, conversation: Belongings) -> Iterator[None]:
        """One that is held back stops no other. An I/O error may pass, so the next sync looks again."""
        try:
            yield
        except (Refusal, OSError) as error:
            session_id = conversation.root.session.id
            pairing = self._mirror.edit(session_id)
            pairing.not_exported = self._mirror.report_held(session_id, error, pairing.not_exported)
            pairing.home_stamp = None if isinstance(error, OSError) else home_stamp(conversation)
