"""Decides what is written for a matched offer. Either log stays as bytes, and events are added after it."""

from typing import NamedTuple

from msgspec.structs import replace

from dsh_steward.worker.catalog.reading import Detail
from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh import attachments, compose, permissions
from dsh_steward.worker.dsh.attachments import Attachment, AttachmentStore
from dsh_steward.worker.dsh.compose import Draft
from dsh_steward.worker.dsh.header import Fields, Header
from dsh_steward.worker.dsh.log import Log
from dsh_steward.worker.dsh.summary import Summary
from dsh_steward.worker.operations.receiving import folders, forks
from dsh_steward.worker.operations.receiving.contents import Contents, Title
from dsh_steward.worker.operations.receiving.home_rules import HomeRules
from dsh_steward.worker.operations.receiving.matching import Match, Pair
from dsh_steward.worker.operations.receiving.unpacking import Examined, Unpacker
from dsh_steward.worker.steward import Steward


class Write(NamedTuple):
    pair: Pair
    theirs: Examined | None  # None where our log stays
    fields: Fields  # the header for theirs
    next_seq: int
    drafts: list[Draft]
    title: Title | None  # added last, with the time at which it was given


class Plan:
    def __init__(self, steward: Steward, unpacker: Unpacker, rules: HomeRules, match: Match) -> None:
        self.match = match
        self.writes: list[Write] = []
        self.attachments: list[Attachment] = []  # all that the written logs name, and any that ours lack
        self.notes: dict[str, None] = {}  # what the user should know, each said once
        self.messages = 0  # in the conversation afterwards
        self._steward, self._unpacker, self._rules = steward, unpacker, rules
        self._store = AttachmentStore(steward.home.root)
        for pair in match.pairs:
            if pair.comparison.theirs_has_more:
                self._take(pair)
            else:
                self._keep(pair)
        self.attachments = attachments.distinct(self.attachments)

    def _take(self, pair: Pair) -> None:
        """Their log is stored. It runs nothing by itself, and may do no more than this home allows."""
        theirs, match = self._unpacker.examine(pair.theirs), self.match
        contents, found = theirs.contents, pair.theirs.header
        self.messages += contents.summary.messages
        self._check(found, theirs)
        self._require_narrow_past(pair, contents.summary)
        cwd = self._header_cwd(pair)
        fields = folders.with_cwd(pair.theirs.fields, cwd)
        if not theirs.can_be_added_to:
            if match.is_fork:
                raise Refusal(f"it has diverged, and no fork can be made of a damaged log: {theirs.problem}")
            self.writes.append(Write(pair, theirs, fields, 0, [], None))
            return
        drafts = []
        if match.is_fork:
            fields = forks.header_fields(fields, found, contents, match.ids)
            drafts = forks.opening(found, contents, match.ids)
        if not (match.offer.is_trusted and cwd == found.cwd):
            drafts += compose.following_move(contents.summary, found.cwd, cwd)
        drafts += self._narrowing(pair, contents.summary)
        drafts += self._cancelling(contents)
        title = self._latest_title(pair, contents)
        is_due = title and title.text != contents.summary.title
        self.writes.append(
            Write(pair, theirs, fields, contents.summary.next_seq, drafts, title if is_due else None)
        )

    def _keep(self, pair: Pair) -> None:
        """Our log stays. It may gain their title, a lost attachment or, if trusted, their permissions."""
        offer, ours = self.match.offer, pair.ours
        assert ours
        self.messages += ours.messages
        if (
            pair.is_identical
            and not offer.attachments
            and (not offer.title or offer.title.text == ours.title)
        ):
            return
        theirs = self._unpacker.examine(pair.theirs)
        lost = (each for each in theirs.contents.attachments if each.digest in offer.attachments)
        self.attachments += [each for each in lost if self._store.size(each) is None]
        if ours.fault or theirs.problem:
            return
        summary, drafts = self._detail(ours).summary, []
        if offer.is_trusted and not pair.comparison.ours_has_more:
            permission = permissions.of(theirs.contents.summary)
            drafts = [] if permission.is_within(permissions.of(summary)) else permission.drafts()
        offered = self._offered_title(pair, theirs.contents)
        title = self._latest_title(pair, theirs.contents) if offered and offered.text != ours.title else None
        title = title if title and title.text != ours.title else None
        if drafts or title:
            self.writes.append(Write(pair, None, {}, summary.next_seq, drafts, title))

    def _check(self, found: Header, theirs: Examined) -> None:
        """Whether dsh can use it in this home."""
        if found.version > self._rules.newest_version:
            raise Refusal(
                f"its log has version {found.version}, which the running dsh would hide; upgrade dsh"
            )
        if theirs.problem:
            which = f"its subagent {found.id}" if found.origin else "it"
            self._tolerate(f"dsh cannot continue {which}: {theirs.problem}")
        elif self._rules.diagnosis.lacks_preset(theirs.preset):
            self._tolerate(f"dsh has no preset {str(theirs.preset)[:80]!r} here")
        elif theirs.needs_repair_to_upgrade and self._rules.diagnosis.is_upgraded:
            self.notes["dsh 0.1.1 wrote it, and this dsh opens all of it only after `doctor --fix`"] = None
        for attachment in theirs.contents.attachments:
            if attachment.digest in self.match.offer.attachments or self._store.size(attachment) is not None:
                self.attachments.append(attachment)
            else:
                self._tolerate(f"its {attachment.kind} {attachment.id} did not come with it")

    def _tolerate(self, problem: str) -> None:
        if not self.match.offer.is_trusted:
            raise Refusal(
                f"{problem}; with --trust it is imported as it is, for `dsh-steward doctor` to repair"
            )
        self.notes[f"{problem}, so run `dsh-steward doctor`"] = None

    def _header_cwd(self, pair: Pair) -> str | None:
        """A session that is here stays where it is, and so does a fork that has been moved."""
        beside = pair.ours or (self.match.pairs[0].ours if self.match.is_fork else None)
        if beside is None:
            return pair.theirs.cwd
        found = self._detail(beside).header  # as it is spelt there, which the catalog's row may not be
        return found.cwd if found else None

    def _require_narrow_past(self, pair: Pair, summary: Summary) -> None:
        """Added events cannot narrow what a fork from an earlier turn inherits."""
        ours = pair.ours or self.match.pairs[0].ours
        allowed = [
            self._rules.permission,
            *([permissions.widest_in_past(self._detail(ours).summary)] if ours else []),
        ]
        theirs = permissions.widest_in_past(summary)
        if not self.match.offer.is_trusted and all(theirs.width > each.width for each in allowed):
            raise Refusal(
                f"it has run with {theirs.sandbox[:40]!r}, which is wider than this home's default; "
                "with --trust it is imported with its permissions"
            )

    def _narrowing(self, pair: Pair, summary: Summary) -> list[Draft]:
        """What the session already runs with here needs no second confirmation."""
        theirs = permissions.of(summary)
        limit = permissions.of(self._detail(pair.ours).summary) if pair.ours else self._rules.permission
        if self.match.offer.is_trusted or theirs.is_within(limit):
            return []
        self.notes[f"permissions narrowed to {limit.sandbox}, which --trust undoes"] = None
        # A subagent has nobody to ask for approval.
        return (replace(limit, approval=theirs.approval) if pair.theirs.header.origin else limit).drafts()

    def _cancelling(self, contents: Contents) -> list[Draft]:
        """As dsh cancels each. Their text stays in the log."""
        cancelled = {"start": 0, "inserted": [], "outcome": "canceled"}
        drafts = [
            Draft("agent/inbox/spliced", {"target": target, "removedCount": count} | cancelled)
            for target, count in contents.queued.items()
            if count
        ]
        if not self.match.is_fork:  # which inherits none
            drafts += [
                Draft("schedule/change", {"version": 1, "operation": "delete", "id": each})
                for each in sorted(contents.reminders)
            ]
        if drafts:
            self.notes["queued input was cancelled"] = None
        return drafts

    def _offered_title(self, pair: Pair, theirs: Contents) -> Title | None:
        if pair is not self.match.pairs[0]:
            return None
        title = _later(theirs.title, self.match.offer.title)
        if self.match.is_fork:
            return forks.title(
                title.text if title else theirs.summary.title, title.time if title else 1, pair.id
            )
        return title

    def _latest_title(self, pair: Pair, theirs: Contents) -> Title | None:
        offered = self._offered_title(pair, theirs)
        if not pair.ours or pair.ours.title == (offered.text if offered else theirs.summary.title):
            return offered
        ours = Contents()
        with Log(f"{self._steward.home.sessions}/{pair.ours.folder}/{pair.ours.log}") as log:
            ours.read(log.all_lines(log.body_start))
        return _later(offered, ours.title)

    def _detail(self, ours: Session) -> Detail:
        return self._steward.catalog.details([ours.folder])[ours.folder]


def _later(*titles: Title | None) -> Title | None:
    """The text decides a tie, so that every home decides it alike."""
    return max(filter(None, titles), key=lambda title: (title.time, title.text), default=None)
