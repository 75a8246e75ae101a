"""Installs the bridge. Its files are copied into the home, so dsh never depends on this package."""

import json
from collections.abc import Sequence
from pathlib import Path

from dsh_steward.worker.core import durable, flock
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.core.home import Home

_SOURCE = Path(__file__).with_name("bridge")


def is_installed(home: Home) -> bool:
    return home.patch_file.exists() and str(_plugin(home)) in _read_patch(home)


def install(home: Home, *, dry_run: bool = False) -> bool:
    """Returns whether `cordis.patch.yml` changed."""
    from dsh_steward.worker.host import patch

    with flock.holding(home.run / "bridge.lock"):
        before = _read_patch(home)
        after = patch.with_entry(before, str(_plugin(home)))
        if not dry_run:
            # The files come first: an older dsh stops on an entry that fails to load.
            for source in _SOURCE.iterdir():
                _write_if_changed(durable.make_directory(home.bridge) / source.name, source.read_bytes())
            _write_if_changed(home.patch_file, after.encode())
    return after != before


def uninstall(home: Home, *, dry_run: bool = False) -> bool:
    from dsh_steward.worker.host import patch

    with flock.holding(home.run / "bridge.lock"):
        before = _read_patch(home)
        after = patch.without_entry(before)
        changed = patch.ENTRY_ID in before and after != before
        if changed and not dry_run:
            if after or home.patch_file.is_symlink():
                _write_if_changed(home.patch_file, (after or "[]\n").encode())
            else:
                home.patch_file.unlink()
        if not dry_run:
            durable.remove(home.bridge)
    return changed


def offer_tools(home: Home, definitions: Sequence[object]) -> None:
    """Set the model tools that the bridge registers."""
    _write_if_changed(durable.make_directory(home.bridge) / "tools.json", json.dumps(definitions).encode())


def _plugin(home: Home) -> Path:
    return home.bridge / "index.mjs"


def _read_patch(home: Home) -> str:
    try:
        return home.patch_file.read_bytes().decode()
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError:
        raise Refusal(f"{home.patch_file} is not UTF-8 text") from None


def _write_if_changed(path: Path, content: bytes) -> None:
    if not path.exists():
        durable.replace_file(path, content)
    elif path.read_bytes() != content:
        mode = path.stat().st_mode
        durable.replace_file(path, content)
        path.chmod(mode)
