"""What a repair must know that the log itself does not say."""

from typing import Any

from msgspec import Struct

from dsh_steward.worker.dsh.repair.changes import Changes
from dsh_steward.worker.dsh.validation.flaw import Row
from dsh_steward.worker.dsh.validation.references import Child
from dsh_steward.worker.dsh.validation.shapes import member

LOST_IMAGE = "[An image stood here. Its file is lost.]"


class Needs(Struct, frozen=True):
    is_upgraded: bool = True  # False keeps what dsh 0.1.1 needs, even where a newer dsh refuses it
    preset: str | None = None  # in place of one that is gone
    lost_images: frozenset[str] = frozenset()
    older_log: str | None = None  # the path of the generation before, if frames of this one are lost
    children: dict[str, Child] = {}  # what its subagents say of themselves
    as_child: Child | None = None  # what its parent says of it

    @property
    def descriptor(self) -> Row:
        """As much of a subagent's descriptor as its parent knows."""
        child = self.as_child
        known = {"mode": child.mode, "label": child.label} if child else {}
        return {key: value for key, value in known.items() if value not in (None, "unknown", "external")}

    def leave_out_lost_images(self, content: Any, changes: Changes) -> None:
        """For versions that cannot keep an image in a message and away from the model."""
        for index, block in enumerate(content if self.lost_images and type(content) is list else ()):
            self.leave_out_lost_images(member(block, "content"), changes)
            if str(member(member(block, "attachment"), "attachmentId")) in self.lost_images:
                content[index] = {"type": "text", "text": LOST_IMAGE}
                changes.note("put a note in place of", "a lost image")
