"""Which kinds of change a job has made."""

from collections.abc import Iterable

from dsh_steward.worker.core.database import IN_LIST, Database, each


def jobs_with(state: Database, jobs: Iterable[str], events: Iterable[str]) -> set[str]:
    """Those of `jobs` that have ended, and in which one of `events` was done."""
    query = f"""
        SELECT id FROM jobs WHERE id {IN_LIST} AND outcome IS NOT NULL AND EXISTS (
            SELECT 1 FROM results
            WHERE job = jobs.id AND outcome = 'done' AND json_extract(result, '$.event') {IN_LIST})"""
    return set(state.column(query, each(jobs), each(events)))


def has_ended(state: Database, job: str) -> bool:
    return state.value("SELECT outcome FROM jobs WHERE id = ?", job) is not None
