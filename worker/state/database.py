"""Opens `state.db`, and brings it to the current format. docs/formats.md says how to add a migration."""

import os
import sqlite3
from pathlib import Path

from dsh_steward.worker.core import flock
from dsh_steward.worker.core.database import Database, error_code
from dsh_steward.worker.core.errors import StewardError
from dsh_steward.worker.core.home import Home

MIGRATIONS = Path(__file__).with_name("migrations")


class State(Database):
    def __init__(self, home: Home) -> None:
        super().__init__(home, home.steward / "state.db")

    def _as_damage(self, error: Exception) -> StewardError | None:
        if error_code(error).startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return StewardError(f"{self.path} is damaged ({error}); see docs/safety.md")
        return None

    def _prepare(self, connection: sqlite3.Connection, found_version: int) -> None:
        """All that is due runs in one transaction with the new number, so a kill leaves the old format."""
        scripts = {int(name[:4]): name for name in sorted(os.listdir(MIGRATIONS))}
        if found_version > max(scripts):
            raise StewardError(
                f"{self.path} has format {found_version}, from a newer dsh-steward; upgrade this one"
            )
        if due := [name for number, name in scripts.items() if number > found_version]:
            if found_version and any(map(flock.is_held, self._home.run.glob("*.alive"))):
                raise StewardError("an older dsh-steward is still running for this home; stop it first")
            steps = "\n;\n".join((MIGRATIONS / name).read_text("utf-8") for name in due)
            connection.executescript(f"BEGIN;\n{steps}\n;\nPRAGMA user_version = {max(scripts)}; COMMIT;")
