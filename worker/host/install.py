"""Installs the bridge. Its files are copied into the home, so dsh never depends on this package."""

import json
import zlib
from collections.abc import Sequence
from pathlib import Path

from dsh_steward.worker.core import durable, flock
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.core.home import Home

_SOURCE = Path(__file__).with_name("bridge")
_PANEL = Path(__file__).parents[1] / "web" / "static"  # dsh serves it, so that it loads while we are down
ENTRY_ID = "dsh-steward-bridge"


def is_installed(home: Home) -> bool:
    return ENTRY_ID in _read_patch(home) and durable.exists(home.bridge)


def install(home: Home, *, dry_run: bool = False) -> bool:
    """Returns whether `cordis.patch.yml` changed."""
    from dsh_steward.worker.host import patch

    files = _files()
    folder = _folder(home, files)
    with flock.holding(home.run / "bridge.lock"):
        before = _read_patch(home)
        after = patch.with_entry(before, _plugin(folder, home), f"-{folder.name}")
        if not dry_run:
            # The files come first: an older dsh stops on an entry that fails to load.
            for name, content in files.items():
                durable.make_directory((folder / name).parent)
                _write_if_changed(folder / name, content)
            _write_if_changed(home.patch_file, after.encode())
            for name in set(durable.listing(home.bridge)) - {folder.name}:
                durable.remove(home.bridge / name)
    return after != before


def uninstall(home: Home, *, dry_run: bool = False) -> bool:
    from dsh_steward.worker.host import patch

    with flock.holding(home.run / "bridge.lock"):
        before = _read_patch(home)
        after = patch.without_entry(before)
        changed = ENTRY_ID in before and after != before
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
    for name in durable.listing(home.bridge):
        if (home.bridge / name).is_dir():
            _write_if_changed(home.bridge / name / "tools.json", json.dumps(definitions).encode())


def _files() -> dict[str, bytes]:
    found = {str(path.relative_to(_SOURCE)): path for path in _SOURCE.rglob("*.*")}
    found |= {f"panel/{path.relative_to(_PANEL)}": path for path in _PANEL.rglob("*.*")}
    return {name: found[name].read_bytes() for name in sorted(found)}


def _folder(home: Home, files: dict[str, bytes]) -> Path:
    """Named after its content. Node loads a path once, so only a new one reaches a running dsh."""
    return home.bridge / f"{zlib.crc32(b''.join(files.values())):08x}"


def _plugin(folder: Path, home: Home) -> str:
    """Relative to the patch file, so that it holds in a copy of the home and after a rename."""
    return f"./{folder.relative_to(home.root)}/index.mjs"


def _read_patch(home: Home) -> str:
    try:
        return home.patch_file.read_bytes().decode()
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError:
        raise Refusal(f"{home.patch_file} is not UTF-8 text") from None


def _write_if_changed(path: Path, content: bytes) -> None:
    if not durable.exists(path):
        durable.replace_file(path, content)
    elif path.read_bytes() != content:
        mode = path.stat().st_mode
        durable.replace_file(path, content)
        path.chmod(mode)
