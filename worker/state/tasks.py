"""The SQL behind `jobs/queue.py`, which alone may import it. A job ends when its last task is removed."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from dsh_steward.worker.core.database import IN_LIST, Database, each
from dsh_steward.worker.state.jobs import DEAD_LETTER, UNEVENTFUL, Needs

_OWN = "SELECT 1 FROM task_sessions AS own WHERE own.task = tasks.id"
_EARLIER = "task_sessions AS earlier WHERE earlier.session = own.session AND earlier.position < own.position"
_HAS_WHOLE_TURN = f"NOT EXISTS ({_OWN} AND EXISTS (SELECT 1 FROM {_EARLIER}))"
# The order of jobs is this one condition: no earlier job has yet to change the task's sessions.
_HAS_ITS_TURN = f"""CASE needs
    WHEN 'all' THEN {_HAS_WHOLE_TURN}
    WHEN 'any' THEN NOT EXISTS ({_OWN}) OR EXISTS ({_OWN} AND NOT EXISTS (SELECT 1 FROM {_EARLIER}))
    ELSE 1 END"""
# A time that is further off than any pause was set before the clock was put back.
_READY = f"""FROM tasks CROSS JOIN jobs ON jobs.id = job
WHERE due_at NOT BETWEEN ?1 + 1 AND ?2
AND NOT (is_last AND EXISTS (SELECT 1 FROM tasks AS other WHERE other.job = tasks.job AND NOT other.is_last))
AND (cancelled OR created_at < ?3 OR {_HAS_ITS_TURN})"""
_STORED = """tasks.id, tasks.request, tasks.request_version, position, needs, starts, waiting_for,
job, jobs.kind, cause, created_at, cancelled, closes_terminals"""


class Moment(NamedTuple):
    now: int
    latest_due: int
    expired_before: int


class NewTask(NamedTuple):
    kind: str
    request: str
    request_version: int
    needs: Needs
    sessions: Mapping[str, str]  # the id for each name in the request
    is_last: bool = False
    due_at: int = 0
    waiting_for: str | None = None


class Ready(NamedTuple):
    id: int
    kind: str
    due_at: int


class StoredTask(NamedTuple):
    id: int
    request: str
    request_version: int
    position: int
    needs: Needs
    starts: int
    waiting_for: str | None
    job: str
    job_kind: str
    cause: str
    created_at: int
    cancelled: bool
    closes_terminals: bool


def add_job(
    state: Database, job: str, kind: str, request: tuple[str, int], checksum: int, cause: str, now: int
) -> bool:
    """False if the id is taken."""
    columns = "id, kind, request, request_version, checksum, cause, created_at"
    insert = f"INSERT OR IGNORE INTO jobs ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?)"
    return bool(state.run(insert, job, kind, *request, checksum, cause, now))


def checksum_of(state: Database, job: str) -> int | None:
    checksum: int | None = state.value("SELECT checksum FROM jobs WHERE id = ?", job)
    return checksum


def add(state: Database, job: str, position: int | None, task: NewTask) -> int:
    """With no `position`, it comes after every job so far."""
    if position is None:
        position = state.value("SELECT ifnull(max(position), 0) + 1 FROM tasks")
    task_id: int = state.value(
        "INSERT INTO tasks"
        " (job, position, kind, request, request_version, needs, is_last, due_at, waiting_for)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
        *(job, position, task.kind, task.request, task.request_version, task.needs),
        *(task.is_last, task.due_at, task.waiting_for),
    )
    rows = [(session, position, task_id, name) for name, session in task.sessions.items()]
    state.run_many("INSERT INTO task_sessions VALUES (?, ?, ?, ?)", rows)
    return task_id


def ready(state: Database, moment: Moment, limit: int) -> list[Ready]:
    """The first `limit` of each kind, so that a backlog of one hides no other."""
    query = f"SELECT position, tasks.id, tasks.kind, due_at {_READY} AND tasks.kind = ?4"
    query += " ORDER BY position LIMIT ?5"
    kinds = state.column("SELECT DISTINCT kind FROM tasks")
    return [
        Ready(*row[1:])
        for row in sorted(row for kind in kinds for row in state.rows(query, *moment, kind, limit))
    ]


def if_ready(state: Database, task: int, moment: Moment) -> StoredTask | None:
    rows = state.rows(f"SELECT {_STORED} {_READY} AND tasks.id = ?4", *moment, task)
    return StoredTask(*rows[0]) if rows else None


def untouched_like(
    state: Database, task: int, kinds: Iterable[str], moment: Moment, limit: int
) -> list[StoredTask]:
    """The first of its kind that are a job's own request, were never tried, and can start as a whole."""
    query = f"""SELECT {_STORED} FROM tasks CROSS JOIN jobs ON jobs.id = job
    WHERE tasks.kind = (SELECT kind FROM tasks WHERE id = ? AND kind {IN_LIST})
    AND tasks.kind = jobs.kind AND total IS NULL
    AND starts = 0 AND due_at = 0 AND NOT cancelled AND created_at >= ? AND {_HAS_WHOLE_TURN}
    ORDER BY position LIMIT ?"""
    return [StoredTask(*row) for row in state.rows(query, task, each(kinds), moment.expired_before, limit)]


def next_due(state: Database, now: int) -> int | None:
    soonest: int | None = state.value("SELECT min(due_at) FROM tasks WHERE due_at > ?", now)
    return soonest


def sessions_behind_others(state: Database, task: int) -> dict[str, str]:
    query = (
        f"SELECT name, session FROM task_sessions AS own WHERE task = ? AND EXISTS (SELECT 1 FROM {_EARLIER})"
    )
    return dict(state.rows(query, task))


def narrow(state: Database, task: int, request: tuple[str, int], dropped: Mapping[str, str]) -> None:
    state.run("UPDATE tasks SET request = ?, request_version = ? WHERE id = ?", *request, task)
    state.run(f"DELETE FROM task_sessions WHERE task = ? AND name {IN_LIST}", task, each(dropped))


def behind_waiting_jobs(state: Database) -> dict[int, str]:
    """For each task that does not say so yet, the waiting job that it cannot pass."""
    if state.value("SELECT 1 FROM tasks WHERE waiting_for NOT NULL LIMIT 1") is None:
        return {}
    query = f"""SELECT id, (
        SELECT ahead.job FROM task_sessions AS own, tasks AS ahead, {_EARLIER}
        AND own.task = tasks.id AND ahead.id = earlier.task AND ahead.waiting_for NOT NULL
    ) FROM tasks WHERE waiting_for IS NULL AND NOT {_HAS_ITS_TURN}"""
    return {task: job for task, job in state.rows(query) if job}


def explain(state: Database, task: int, reason: str) -> None:
    state.run("UPDATE tasks SET waiting_for = ? WHERE id = ?", reason, task)


def explain_unstarted(state: Database, reason: str) -> None:
    unexplained = "WHERE waiting_for IS NULL AND starts = 0"
    if state.value(f"SELECT 1 FROM tasks {unexplained}"):
        state.run(f"UPDATE tasks SET waiting_for = ? {unexplained}", reason)


def count_starts(state: Database, ids: Iterable[int]) -> None:
    """One that is only trying again goes on waiting, until it gets through."""
    update = "UPDATE tasks SET starts = starts + 1, waiting_for = iif(due_at, waiting_for, NULL) WHERE id = ?"
    state.run_many(update, zip(ids))


def postpone(state: Database, task: int, due_at: int, reason: str | None) -> None:
    state.run("UPDATE tasks SET due_at = ?, waiting_for = ?, starts = 0 WHERE id = ?", due_at, reason, task)


def remove(state: Database, task: int) -> None:
    state.run("DELETE FROM tasks WHERE id = ?", task)


def has_any(state: Database, job: str) -> bool:
    return state.value("SELECT 1 FROM tasks WHERE job = ?", job) is not None


def cancel_job(state: Database, job: str) -> None:
    state.run("UPDATE jobs SET cancelled = 1 WHERE id = ?", job)
    state.run("UPDATE tasks SET due_at = 1, waiting_for = NULL WHERE job = ?", job)


def let_close_terminals(state: Database, job: str) -> None:
    state.run("UPDATE jobs SET closes_terminals = 1 WHERE id = ?", job)


def note_stop(state: Database, job: str, outcome: str, error: str) -> None:
    state.run("UPDATE jobs SET stopped_as = ?, error = ? WHERE id = ?", outcome, error, job)


def note_total(state: Database, job: str) -> None:
    """The first time only: what is done, and what the job's tasks have yet to do."""
    state.run(
        """UPDATE jobs SET total = (SELECT count(*) FROM results WHERE job = ?1)
            + (SELECT count(*) FROM tasks JOIN task_sessions ON task = id WHERE job = ?1)
        WHERE id = ?1 AND total IS NULL""",
        job,
    )


def how_it_went(state: Database, job: str) -> tuple[set[str], str | None, str | None]:
    """The outcomes among its results; and its outcome and error, if a task was given up."""
    stopped_as, error = state.rows("SELECT stopped_as, error FROM jobs WHERE id = ?", job)[0]
    return set(state.column("SELECT DISTINCT outcome FROM results WHERE job = ?", job)), stopped_as, error


def end_job(state: Database, job: str, outcome: str, now: int) -> None:
    """Only a retry needs the request, which may hold a title or a first message."""
    changes = "outcome = ?1, finished_at = ?2, request = iif(?1 = 'done', '', request)"
    state.run(f"UPDATE jobs SET {changes} WHERE id = ?3", outcome, now, job)


def prune(state: Database, before: int, uneventful_before: int, routine_count: int) -> None:
    """Of routine jobs, which cannot be undone, only the latest `routine_count` of each sort stay."""
    ended = "SELECT id FROM jobs WHERE finished_at NOT NULL AND"
    surplus = "ORDER BY finished_at DESC LIMIT -1 OFFSET ?"
    ids = state.column(
        f"{ended} (finished_at < ? OR (finished_at < ? AND {UNEVENTFUL}))", before, uneventful_before
    )
    for routine in ("cause = 'file-changed'", f"kind = '{DEAD_LETTER}'", UNEVENTFUL):
        ids += state.column(f"{ended} {routine} {surplus}", routine_count)
    if ids:
        with state.transaction(durable=False):
            state.run(f"DELETE FROM results WHERE job {IN_LIST}", each(ids))
            state.run(f"DELETE FROM jobs WHERE id {IN_LIST}", each(ids))
