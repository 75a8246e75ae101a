"""Edits the settings file, keeping its comments and its layout. A running worker follows the file."""

import re
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import msgspec

from dsh_steward.worker.core import durable, flock, settings
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.core.settings import WorkspaceLimits

if TYPE_CHECKING:  # every worker loads this module, and few edit the file
    from tomlkit import TOMLDocument


def set_values(home: Home, values: Mapping[str, object]) -> None:
    """None removes a setting, so that its default holds."""
    with _opened(home) as document:
        _update(document, values)
        _save(home, document.as_string(), document.unwrap())


def set_workspace(home: Home, key: str, limits: WorkspaceLimits | None) -> None:
    """Makes `[workspaces.KEY]` say exactly this. None removes it."""
    import tomlkit

    with _opened(home) as document:
        if limits is None:
            document.get("workspaces", {}).pop(key, None)
        else:
            # A header among dotted keys would take in the lines below it.
            is_dotted = any(name and name.is_dotted() for name, _ in document.body)
            workspaces = document.setdefault("workspaces", tomlkit.table(is_super_table=True))
            if key not in workspaces:
                workspaces[key] = tomlkit.inline_table() if is_dotted else {}
            _update(workspaces[key], dict.fromkeys(workspaces[key]) | msgspec.to_builtins(limits))
        _save(home, document.as_string(), document.unwrap())


def rename_workspace(home: Home, old: str, new: str) -> None:
    """Does nothing if there is no `old`, so it can be repeated."""
    import tomlkit

    with _opened(home) as document:
        intended = document.unwrap()
        workspaces = intended.get("workspaces", {})
        if old not in workspaces or old == new:
            return
        if new in workspaces:
            raise Refusal(f"{home.settings_file} has settings for both {old} and {new}")
        workspaces[new] = workspaces.pop(old)
        # tomlkit can only remove a table and add another, which would part it from the comment above it.
        spellings = "|".join(map(re.escape, (tomlkit.string(old).as_string(), f"'{old}'", old)))
        key, quoted = rf"""(?<![^\s.{{,])(?:{spellings})(?=[ \t]*[.\]=])""", tomlkit.string(new).as_string()
        _save(home, re.sub(key, lambda _: quoted, document.as_string()), intended)


def _update(table: MutableMapping[str, Any], values: Mapping[str, object]) -> None:
    for name, value in values.items():
        if value is None:
            table.pop(name, None)
        elif table.get(name) != value:
            table[name] = int(value) if isinstance(value, float) and value.is_integer() else value


@contextmanager
def _opened(home: Home) -> Iterator["TOMLDocument"]:
    import tomlkit

    with flock.holding(home.run / "settings.lock"):
        settings.load(home.settings_file, {})
        try:
            text = home.settings_file.read_text("utf-8-sig")
        except FileNotFoundError:
            text = ""
        yield tomlkit.parse(text)


def _save(home: Home, text: str, intended: dict[str, Any]) -> None:
    """Writes nothing unless the text is valid, and says just what was meant."""
    import tomlkit

    for name, value in intended.items():
        settings.checked(name, value, "the new settings")
    try:
        is_faithful = {"workspaces": {}} | tomlkit.parse(text).unwrap() == {"workspaces": {}} | intended
    except ValueError:
        is_faithful = False
    if not is_faithful:
        raise Refusal(f"{home.settings_file} is laid out in a way that cannot be edited; change it by hand")
    durable.replace_file(home.settings_file, text.encode())
