"""Makes a usable log from a damaged one: by the smallest changes, or else from what was said."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from dsh_steward.worker.dsh import header, writing
from dsh_steward.worker.dsh.damage import Damage, Fault
from dsh_steward.worker.dsh.header import FIRST_VERSION_WITH_IS_SEEDED, Fields
from dsh_steward.worker.dsh.log import TEXT_BLOCK_BYTES, Log
from dsh_steward.worker.dsh.paths import LogName
from dsh_steward.worker.dsh.repair import generations, messages
from dsh_steward.worker.dsh.repair.changes import Changes
from dsh_steward.worker.dsh.repair.mender import Mender
from dsh_steward.worker.dsh.repair.needs import Needs
from dsh_steward.worker.dsh.repair.ordering import Numbered, in_order
from dsh_steward.worker.dsh.repair.salvage import salvaged_rows
from dsh_steward.worker.dsh.repair.writer import Writer
from dsh_steward.worker.dsh.validation.check import check_bytes, reader_for
from dsh_steward.worker.dsh.validation.flaw import Flaw, Row
from dsh_steward.worker.dsh.validation.shapes import MAX_INTEGER, member
from dsh_steward.worker.dsh.validation.verdict import Verdict
from dsh_steward.worker.dsh.validation.views import DESCRIPTOR
from dsh_steward.worker.dsh.validation.vocabulary import END_OF_SEED

# A value that no rule foresaw must not stop the repair of other sessions.
_SURPRISES = (AttributeError, LookupError, TypeError, ValueError)
# What a rebuilt log keeps beside prompts and replies.
_SETTINGS = (
    *("session/title", "agent-preset/selected", "working-directory/change", "model/selection"),
    *("permission/preset", "sandbox/mode", "approval/policy", DESCRIPTOR, "subagent/catalog"),
    *("turn/start", "turn/end", "step/start", "step/end", END_OF_SEED),
)


class Mended(Struct):
    pieces: list[bytes]  # the whole file
    verdict: Verdict
    changes: str


def is_header(row: Row) -> bool:
    return row.get("type") == "session" or ("createdAt" in row and "seq" not in row)


def mend(log: Log, fields: Fields, compressed: bool, needs: Needs) -> Mended:
    """`fields` is a sound header. The result has passed the checks; if none does, this raises `Damage`."""
    try:
        return _Pass(log, fields, compressed, needs).run(only_words=False)
    except Damage as damage:
        if damage.fault is Fault.OVER_LIMIT:
            raise
        return _Pass(log, fields, compressed, needs).run(only_words=True)


def _ends_inheritance(row: Row) -> bool:
    return row.get("type") == END_OF_SEED and member(row.get("data"), "inherited") is True


class _Pass:
    def __init__(self, log: Log, fields: Fields, compressed: bool, needs: Needs) -> None:
        self._log = log
        self._fields = dict(fields)
        self._name = LogName(fields["version"], compressed)
        self._needs = needs
        self._changes = Changes()
        self._pieces: list[bytes] = []
        self._text = bytearray()
        self._markers = 0  # those still to come, before the last of which all is inherited
        if self._name.version >= FIRST_VERSION_WITH_IS_SEEDED:
            self._markers = sum(map(_ends_inheritance, salvaged_rows(log, Changes())))
            self._fields["isSeeded"] = bool(self._markers)
        self._identity = header.parse(self._fields)
        self._reader = reader_for(self._identity, self._fields)
        self._reader.history.is_strict = True
        self._writer = Writer(self._reader, self._name.version, self._emit, self._changes)
        self._writer.time = self._identity.created_at

    def run(self, only_words: bool) -> Mended:
        rows = in_order(
            (row for row in salvaged_rows(self._log, self._changes) if not is_header(row)), self._changes
        )
        try:
            self._write(self._words_of(rows) if only_words else rows)
            self._add_what_is_needed()
        except Flaw as flaw:
            raise Damage(flaw.fault, f"it cannot be mended: {flaw}") from None
        except _SURPRISES as error:
            raise Damage(Fault.BAD_EVENT, f"it cannot be mended ({type(error).__name__})") from error
        except RecursionError:
            raise Damage(Fault.OVER_LIMIT, "an event is nested too deeply") from None
        first = writing.header_bytes(self._fields, self._name.compressed)
        pieces = [first, *self._pieces, writing.framed(bytes(self._text), self._name.compressed)]
        verdict = check_bytes(pieces, self._name)
        if problem := verdict.problem_for(self._needs.is_upgraded):
            raise Damage(problem.fault, f"it cannot be mended: {problem.cause}")
        return Mended(pieces, verdict, str(self._changes))

    def _emit(self, line: bytes) -> None:
        self._text += line
        if len(self._text) >= TEXT_BLOCK_BYTES:
            self._pieces.append(writing.framed(bytes(self._text), self._name.compressed))
            self._text.clear()

    def _write(self, rows: Iterable[Numbered]) -> None:
        reader, mender = self._reader, Mender(self._writer, self._needs, self._changes)
        inherited = self._fields.get("seedLength")
        if inherited is not None:
            reader.seed_length = MAX_INTEGER  # until the first row of its own
        for each in self._with_older(rows):
            if inherited is not None and each.seq >= inherited:
                reader.seed_length = min(reader.seed_length, reader.next_seq)
            if each.seq != reader.next_seq and not self._changes.has("renumbered"):
                self._changes.note("renumbered", f"from event {reader.next_seq} on")
            if self._markers and _ends_inheritance(each.row):
                self._markers -= 1
                reader.history.references.may_inherit = bool(self._markers)
            mender.add(each.row, each.seq)
        mender.finish()
        if inherited is not None:
            self._fields["seedLength"] = reader.seed_length = min(reader.seed_length, reader.next_seq)

    def _with_older(self, rows: Iterable[Numbered]) -> Iterator[Numbered]:
        """What only the older log has goes into the first gap, or else at the end."""
        older, expected = self._needs.older_log, 0
        missing = (
            generations.only_in(older, self._log, self._name.version, self._changes) if older else iter(())
        )
        for each in rows:
            if each.seq > expected:
                yield from (Numbered(expected, row) for row in missing)
            yield each
            expected = each.end
        yield from (Numbered(expected, row) for row in missing)

    def _words_of(self, rows: Iterable[Numbered]) -> Iterator[Numbered]:
        self._changes.note("rebuilt from", "its prompts, replies and settings")
        for each in rows:
            row, kind = each.row, messages.type_by_looks(each.row) or each.row.get("type")
            if kind in messages.SPOKEN and type(row.get("surfaceOp")) is not dict:
                old = messages.message_in(row | {"type": kind})
                message = messages.plain(kind, old, self._name.version, {})
                data = message if kind == "user/message" else {"message": message}
                if message["content"]:
                    yield Numbered(each.seq, self._writer.new_row(kind, data) | {"time": row.get("time")})
            elif kind in _SETTINGS:
                yield each
            else:
                self._changes.note("dropped", kind)

    def _add_what_is_needed(self) -> None:
        history, needs = self._reader.history, self._needs
        if self._identity.origin and not history.views.descriptors:
            known = {"mode": "one-shot"} | needs.descriptor
            self._writer.add(
                DESCRIPTOR, {"version": 3 if needs.is_upgraded else 2, "provider": "spawn"} | known
            )
        if needs.preset:
            self._writer.add("agent-preset/selected", {"agentPreset": needs.preset})
        if targets := history.surface.places_of(needs.lost_images):
            offloaded = [{"seq": seq, "imageIndexes": indexes} for seq, indexes in targets.items()]
            self._writer.add("image/offload", {"targets": offloaded})
