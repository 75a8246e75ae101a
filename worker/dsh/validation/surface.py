"""The messages that the model is shown, and what replaces them: compaction, pruning, offloaded images."""

from array import array
from itertools import pairwise

from dsh_steward.worker.dsh.validation import sending
from dsh_steward.worker.dsh.validation.flaw import Flaw, Row
from dsh_steward.worker.dsh.validation.shapes import Count, exactly, member, one_of, require
from dsh_steward.worker.dsh.validation.turns import Turns, same, sorted_json

REPLACEMENT = exactly(op=one_of("replace"), startSeq=Count, endSeq=Count)


def message_of(row: Row) -> Row:
    message: Row = row["data"] if row["type"] == "user/message" else row["data"]["message"]
    return message


def require_placement(row: Row) -> None:
    """What a message must say of its place, whatever the surface holds."""
    if "surfaceOp" not in row:
        raise Flaw("is missing", ("surfaceOp",))
    if row["surfaceOp"] != "append":
        require(row["surfaceOp"], REPLACEMENT, ("surfaceOp",))
    if "sourceEventSeqs" in row and (not row["sourceEventSeqs"] or row["type"] == "assistant/message"):
        raise Flaw("cannot stand here", ("sourceEventSeqs",))


def require_no_placement(row: Row) -> None:
    for key in ("surfaceOp", "sourceEventSeqs"):
        if key in row:
            raise Flaw("belongs to messages alone", (key,))


class Surface:
    def __init__(self, turns: Turns) -> None:
        self._turns = turns
        self.nodes = array("q")  # the seq of each message, in the model's order
        self.head: int | None = None  # the system message that comes first
        self.compaction: Row | None = None  # the data of its start, while one is open
        self.crossing: Flaw | None = None  # a turn began or ended in it, which only a restart forgives
        self.unsendable: dict[int, tuple[Row, Flaw]] = {}  # by seq
        self._is_summarized = False
        self._results: dict[int, int] = {}  # a hash of each tool result, apart from its content
        self._images: dict[int, list[object]] = {}  # each message's attachment ids; None once offloaded

    @property
    def images(self) -> set[str]:
        """The attachments that dsh reads again for each request."""
        return {each for ids in self._images.values() for each in ids if isinstance(each, str) and each}

    def add_unseen_head(self) -> None:
        """A system message that no row holds, such as the one that an upgrade puts first."""
        self.head = -1
        self.nodes.append(self.head)

    def places_of(self, images: frozenset[str]) -> dict[int, list[int]]:
        """By each message's seq, which of its images these are."""
        found = {
            seq: [index for index, each in enumerate(ids) if isinstance(each, str) and each in images]
            for seq, ids in self._images.items()
        }
        return {seq: indexes for seq, indexes in found.items() if indexes}

    def place(self, row: Row) -> None:
        kind, seq = row["type"], row["seq"]
        if kind == "system/message" and self.nodes and self.head is None:
            raise Flaw("another message came before the first system message")
        if row["surfaceOp"] == "append":
            if kind == "system/message" and not self.nodes:
                self.head = seq
            self.nodes.append(seq)
        else:
            self._replace(row)
        if flaw := sending.flaw_in(kind, message_of(row)):
            self.unsendable[seq] = ({"type": kind, "seq": seq}, flaw)
        if kind == "tool/result":
            self._results[seq] = _identity(row["data"])
        if kind in ("user/message", "tool/result"):
            for block in message_of(row)["content"]:
                if type(block) is dict and block.get("type") == "image":
                    stored = member(block.get("attachment"), "attachmentId") or ""
                    self._images.setdefault(seq, []).append(
                        None if block.get("offloaded") is True else stored
                    )

    def _replace(self, row: Row) -> None:
        kind = row["type"]
        span = self._span(row["surfaceOp"]["startSeq"], row["surfaceOp"]["endSeq"])
        replaced = self.nodes[span].tolist()
        if not set(replaced) <= set(row.get("sourceEventSeqs", ())):
            raise Flaw("it does not cite every message that it replaces")
        if self.head in replaced and (kind != "system/message" or len(replaced) > 1):
            raise Flaw("it replaces the system message")
        if kind == "tool/result" and [self._results.get(each) for each in replaced] != [
            _identity(row["data"])
        ]:
            raise Flaw("it changes more than the content of one tool result")
        if kind == "user/message" and row["data"]["source"]["kind"] == "compact-checkpoint":
            self._require_compaction(row["data"]["source"])
        if self.head in replaced:
            self.head = row["seq"]
        self.nodes[span] = array("q", [row["seq"]])
        for seq in replaced:
            self._results.pop(seq, None)
            self._images.pop(seq, None)
            self.unsendable.pop(seq, None)

    def _span(self, first: int, last: int) -> slice:
        try:
            start = self.nodes.index(first)
            return slice(start, self.nodes.index(last, start) + 1)
        except ValueError:
            raise Flaw("it names messages that the model is not shown") from None

    def offload_images(self, row: Row) -> None:
        changed: dict[int, list[object]] = {}
        for target in row["data"]["targets"]:
            images, indexes = self._images.get(target["seq"], []), target["imageIndexes"]
            if (
                target["seq"] in changed
                or any(one >= other for one, other in pairwise(indexes))
                or any(index >= len(images) or images[index] is None for index in indexes)
            ):
                raise Flaw("it names an image that the model is not shown")
            changed[target["seq"]] = [None if index in indexes else each for index, each in enumerate(images)]
        self._images |= changed

    def start_compaction(self, row: Row) -> None:
        if self.compaction:
            raise Flaw("another compaction has not ended")
        self._require_turn_of(row["data"])
        self.compaction, self._is_summarized = row["data"], False

    def prune(self, row: Row) -> None:
        data = row["data"]
        shadowed = self.nodes[self._span(data["shadowedRange"]["start"], data["shadowedRange"]["end"])]
        if shadowed.tolist() != data["shadowedSeqs"] or self.head in shadowed:
            raise Flaw("it does not list the messages that it stands for")

    def summarize(self, row: Row) -> None:
        self.prune(row)
        self._require_turn_of(self._require_compaction(row["data"]))
        if self._is_summarized:
            raise Flaw("this compaction already has its summary")
        self._is_summarized = True

    def end_compaction(self, row: Row) -> None:
        self._require_turn_of(self._require_compaction(row["data"]))
        self._require_turn_of(row["data"])
        if "error" not in row["data"] and not self._is_summarized:
            raise Flaw("the compaction succeeded with no summary")
        if self.crossing:
            raise self.crossing
        self.compaction = None

    def pass_turn_boundary(self, _: Row) -> None:
        if self.compaction:
            self.crossing = Flaw("a turn begins or ends inside a compaction")

    def restart(self, _: Row) -> None:
        self.compaction = self.crossing = None

    def _require_compaction(self, data: Row) -> Row:
        if not self.compaction or not same(self.compaction, data, "compactionId", "sourceCommandId"):
            raise Flaw("it belongs to no open compaction")
        return self.compaction

    def _require_turn_of(self, data: Row) -> None:
        if data["turn"] != (self._turns.turn if self._turns.in_turn else None):
            raise Flaw("the compaction belongs to another turn")


def _identity(result: Row) -> int:
    return hash(sorted_json(result | {"message": result["message"] | {"content": None}}))
