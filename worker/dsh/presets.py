"""The agent presets that a home's files declare. dsh resumes no session whose preset it lacks."""

import re
from collections.abc import Iterator
from pathlib import Path

from dsh_steward.worker.core import durable

BUILT_IN_PRESETS = ("standard", "minimal", "ptc", "cordis")
DEFAULT_PRESET = "standard"

_ID = re.compile(r"""\bid["']?\s*:\s*["']?([^\s"',}#]+)""")


def in_folders(home_root: Path) -> set[str]:
    """Those that an older dsh reads from a folder each. dsh 0.2.1 no longer does."""
    return set(durable.listing(home_root / ".agent-presets"))


def declared(home_root: Path) -> set[str]:
    """It errs on the side of more: any `id` counts, in a patch file that declares a preset."""
    names = set(BUILT_IN_PRESETS)
    for folder in _folders_with_patches(home_root):
        for file in _children(folder):
            if file.suffix in (".yml", ".yaml") and not file.name.startswith("."):
                text = file.read_text("utf-8", "replace")
                names.update(_ID.findall(text) if "agent-preset" in text else ())
    return names


def _folders_with_patches(home_root: Path) -> Iterator[Path]:
    """The home, its profiles, and the plugins that are installed in them."""
    yield home_root
    for profile in _children(home_root / "profiles"):
        yield profile
        for entry in _children(profile / "node_modules"):
            for package in _children(entry) if entry.name.startswith("@") else [entry]:
                yield from (package, *_children(package))


def _children(folder: Path) -> list[Path]:
    return [folder / name for name in durable.listing(folder)]
