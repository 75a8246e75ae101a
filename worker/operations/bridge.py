"""Installs and removes the bridge. Not a job, since waiting jobs may be waiting for just this."""

from dsh_steward.worker.audit.record import Event
from dsh_steward.worker.host import install
from dsh_steward.worker.steward import Steward


def set_installed(steward: Steward, wanted: bool, *, dry_run: bool = False) -> bool:
    """Returns whether `cordis.patch.yml` changed."""
    changed = (install.install if wanted else install.uninstall)(steward.home, dry_run=dry_run)
    if changed and not dry_run:
        steward.audit.add(
            [Event("bridge.installed" if wanted else "bridge.removed", None, None, "command", "done")]
        )
        steward.audit.flush()
    return changed
