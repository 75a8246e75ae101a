"""What the user has set in dsh's patch files. The home's own file wins over each profile's."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dsh_steward.worker.core import durable
from dsh_steward.worker.core.errors import Refusal

PATCH_NAME = "cordis.patch.yml"
_PROFILES_WITHOUT_PAGE = ("sdk", "acp", "headless")
_HOME_PATH = re.compile(r"""dshHomePath\(\s*(['"])([^'"\\]*)\1\s*\)""")


class Computed(str):
    """JavaScript, which only dsh can work out."""


def values(root: Path, plugin: str, key: str) -> set[str | None]:
    """One setting, under each profile that has a page. None stands for dsh's default."""
    if own := list(_set_in(root / PATCH_NAME, plugin, key)):
        return {own[-1]}
    names = [
        name for name in durable.listing(root / "profiles") if not name.startswith(_PROFILES_WITHOUT_PAGE)
    ]
    files = filter(durable.exists, (root / "profiles" / name / PATCH_NAME for name in names))
    return {[None, *_set_in(file, plugin, key)][-1] for file in files} or {None}


def store_root(root: Path, plugin: str, default_name: str) -> Path:
    """Refuses unless the files say it plainly: a relative path depends on where dsh was started."""
    found = {
        _as_path(root, value or Computed(f"dshHomePath('{default_name}')"))
        for value in values(root, plugin, "root")
    }
    if len(found) > 1 or (path := found.pop()) is None:
        raise Refusal(
            f"where dsh keeps its {default_name} cannot be told from the `root` of {plugin} "
            f"in its patch files; set {default_name}_root"
        )
    return path


def _as_path(root: Path, value: str) -> Path | None:
    if isinstance(value, Computed):
        inside = _HOME_PATH.fullmatch(value.strip())
        return root / inside[2] if inside else None
    return Path(os.path.normpath(value)) if os.path.isabs(value) else None


def _set_in(file: Path, plugin: str, key: str) -> Iterator[str | None]:
    """For each entry that configures the plugin. Such an entry replaces the whole of its configuration."""
    try:
        text = file.read_text("utf-8-sig", "replace")
    except (FileNotFoundError, NotADirectoryError):
        return
    if plugin not in text:  # spares most commands the loading of a YAML library
        return
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        entries = YAML(typ="safe", pure=True).compose(text)
    except (YAMLError, RecursionError):
        yield Computed()
        return
    for entry in entries.value if entries and entries.id == "sequence" else ():
        name, config = field(entry, "id"), field(entry, "config")
        if name and name.value == plugin and config:
            node = field(config, key) if config.id == "mapping" else config
            is_plain = node and node.id == "scalar" and str(node.tag).endswith(":str")
            yield node and (node.value if is_plain else Computed(node.value))


def field(node: Any, key: str) -> Any:
    """Of a YAML node, if it is a mapping that has it."""
    pairs = node.value if node.id == "mapping" else ()
    return next((value for name, value in pairs if name.value == key), None)
