"""Finds what a killed process has left half done. Light enough for every command to ask."""

import os

from dsh_steward.worker.core.home import Home


def transaction_ids(home: Home) -> set[str]:
    """Those that a live worker is still busy with are among them."""
    staged = os.listdir(home.staging) if home.staging.is_dir() else []
    committed = home.state.column("SELECT id FROM journal") if home.state.path.exists() else []
    return {*committed, *(name for name in staged if name.isalnum())}


def has_audit(home: Home) -> bool:
    """Whether records still wait to be written to the audit file."""
    return home.state.path.exists() and home.state.value("SELECT 1 FROM outbox LIMIT 1") is not None
