"""What the catalog knows of a session."""

from typing import Literal

from msgspec import Struct

from dsh_steward.worker.dsh.paths import LogName, parse_log_name

Kind = Literal["conversation", "blank", "subagent"]


class Session(Struct, gc=False):
    """The fields are the columns of catalog.sql, in order, less the checksum."""

    folder: str  # "<project key>/<encoded id>", under sessions/
    id: str
    log: str = ""
    stamp: int = 0  # changes whenever the log does
    folder_time: int = 0
    bytes: int = 0
    cwd: str | None = None
    parent: str | None = None  # of a subagent child only: a fork is independent
    kind: Kind = "conversation"
    created_at: int | None = None
    last_active: int | None = None
    title: str | None = None
    messages: int = 0
    torn: int = 0  # 1 or 0, as SQLite gives it back
    fault: str | None = None
    problem: str | None = None
    forked_from: str | None = None

    @property
    def log_name(self) -> LogName:
        return parse_log_name(self.log) or LogName(0, self.folder.endswith(".zstd"))
