"""The result for each id in a job, which is also what the audit and `undo` are made from."""

from collections.abc import Iterable
from typing import Literal

import msgspec
from msgspec import Struct

from dsh_steward.worker.core.database import IN_LIST, Database, each
from dsh_steward.worker.core.errors import Refusal, describe


class Result(Struct, frozen=True, omit_defaults=True):
    id: str
    event: str | None = None  # None when nothing had to change
    outcome: Literal["done", "refused", "failed"] = "done"
    reason: str | None = None
    before: str | None = None
    after: str | None = None
    follower: bool = False  # a child that went with its parent: audited, and not listed
    was_pinned: bool = False
    was_in: str | None = None  # the workspace's path

    @property
    def ok(self) -> bool:
        return self.outcome == "done"


_decode = msgspec.json.Decoder(Result).decode


def unsuccessful(session_id: str, action: str, error: BaseException) -> Result:
    outcome: Literal["refused", "failed"] = "refused" if isinstance(error, Refusal) else "failed"
    return Result(session_id, f"{action}.{outcome}", outcome, describe(error))


def save(state: Database, job: str, results: list[Result]) -> list[Result]:
    """Returns those that were not stored already."""
    stored = {result.id: result for result in of_job(state, job, [result.id for result in results])}
    news = [result for result in results if result != stored.get(result.id)]
    rows = [
        (job, result.id, result.outcome, msgspec.json.encode(result).decode())
        for result in news
        if not result.follower
    ]
    state.run_many("INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?)", rows)
    return news


def of_job(state: Database, job: str, ids: Iterable[str] | None = None) -> list[Result]:
    if ids is None:
        texts = state.column("SELECT result FROM results WHERE job = ? ORDER BY rowid", job)
    else:
        texts = state.column(f"SELECT result FROM results WHERE job = ? AND id {IN_LIST}", job, each(ids))
    return list(map(_decode, texts))
