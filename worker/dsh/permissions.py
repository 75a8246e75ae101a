"""What a session's agent may do without asking."""

import os
from pathlib import Path

from msgspec import Struct

from dsh_steward.worker.dsh import layers
from dsh_steward.worker.dsh.compose import Draft
from dsh_steward.worker.dsh.summary import Summary

_SANDBOXES = ("read-only", "workspace-write", "danger-full-access")  # the narrowest first


class Permission(Struct, frozen=True):
    preset: str
    sandbox: str
    approval: str

    @property
    def width(self) -> int:
        """A sandbox that is not known counts as the widest."""
        return _SANDBOXES.index(self.sandbox) if self.sandbox in _SANDBOXES else len(_SANDBOXES)

    def is_within(self, other: "Permission") -> bool:
        """Under the preset `auto`, a model approves in the user's place."""
        return self.width <= other.width and (self.preset != "auto" or other.preset == "auto")

    def drafts(self) -> list[Draft]:
        """The events that give it to a session."""
        return [
            Draft("permission/preset", {"preset": self.preset}),
            Draft("sandbox/mode", {"mode": self.sandbox}),
            Draft("approval/policy", {"policy": self.approval}),
        ]


STRICTEST, USUAL, _FULL = (
    Permission(name, name, policy) for name, policy in zip(_SANDBOXES, ("ask", "ask", "never"), strict=True)
)


def named(preset: str | None) -> Permission:
    """The strictest, for any but dsh's own presets."""
    return next((each for each in (USUAL, _FULL) if each.preset == preset), STRICTEST)


def of(summary: Summary) -> Permission:
    """What a session runs with. One that never said gets the usual, whatever the user's default."""
    sandbox = summary.sandbox or USUAL.sandbox
    return Permission(summary.permission_preset or sandbox, sandbox, summary.approval or USUAL.approval)


def widest_in_past(summary: Summary) -> Permission:
    """What a fork from one of its turns can start with, whatever the session has now."""
    past = (of(Summary(sandbox=each)) for each in summary.past_sandboxes)
    return max(past, key=lambda each: each.width, default=STRICTEST)


def narrowest(*choices: Permission) -> Permission:
    return min(choices, key=lambda each: each.width)


def configured(root: Path) -> Permission | None:
    """The default that dsh's patch files set, if they do. Of several, the narrowest."""
    presets, modes = (
        layers.values(root, "permission", "defaultPreset"),
        layers.values(root, "sandbox-policy", "mode"),
    )
    if presets == modes == {None}:
        return None
    unset = [named(mode or from_environment().preset) for mode in modes]
    return narrowest(*(named(preset) if preset else narrowest(*unset) for preset in presets))


def from_environment() -> Permission:
    return named(os.environ.get("DSH_PERMISSION_MODE") or USUAL.preset)
