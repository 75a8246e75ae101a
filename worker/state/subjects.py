"""Which sessions jobs are about."""

from collections.abc import Iterable

from dsh_steward.worker.core.database import IN_LIST, Database, each

_WAITING_FOR_IT = (
    "SELECT DISTINCT session FROM tasks CROSS JOIN task_sessions ON task = id WHERE job = ? LIMIT ?"
)


def first_of(state: Database, job: str, limit: int) -> list[str]:
    """The ids of its first results, or else of the sessions that it is to change."""
    found: list[str] = state.column("SELECT id FROM results WHERE job = ? LIMIT ?", job, limit)
    return found or state.column(_WAITING_FOR_IT, job, limit)


def forget_titles(state: Database, ids: Iterable[str]) -> None:
    """A rename that has ended without success keeps its title for a retry."""
    named = "iif(json_valid(request), json_extract(request, '$.id'), NULL)"
    state.run(
        f"""UPDATE jobs SET request = '' WHERE kind IN ('rename', 'dead_letter') AND finished_at NOT NULL
        AND request != '' AND ({named} {IN_LIST}
            OR EXISTS (SELECT 1 FROM results WHERE job = jobs.id AND results.id {IN_LIST}))""",
        *[each(ids)] * 2,
    )
