"""The plan of each job that moves a project. It lasts as long as the job's record."""

from dsh_steward.worker.core.database import Database


def load(state: Database, job: str) -> str | None:
    plan: str | None = state.value("SELECT plan FROM project_moves WHERE job = ?", job)
    return plan


def save(state: Database, job: str, plan: str) -> None:
    state.run("INSERT INTO project_moves VALUES (?, ?)", job, plan)
