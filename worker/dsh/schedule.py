"""`storages/schedule.json`: the reminders that wake sessions."""

from collections.abc import Collection
from pathlib import Path

from dsh_steward.worker.dsh import storage
from dsh_steward.worker.dsh.storage import Document


def read_tasks(storages: Path) -> dict[str, Document]:
    path = storages / "schedule.json"
    document = storage.read(path)
    return {} if document is None else storage.table(document, "tasks", path)


def by_session(storages: Path) -> dict[str, dict[str, Document]]:
    found: dict[str, dict[str, Document]] = {}
    for key, task in read_tasks(storages).items():
        found.setdefault(str(task.get("sessionId")), {})[key] = task
    return found


def scheduled_sessions(storages: Path) -> set[str]:
    tasks = read_tasks(storages).values()
    return {str(task.get("sessionId")) for task in tasks if task.get("status", "active") == "active"}


def edit(storages: Path, forget: Collection[str], add: dict[str, Document]) -> None:
    path = storages / "schedule.json"
    document = storage.read(path) or {
        "unit": {"name": "schedule", "version": 1},
        "global": None,
        "tables": {},
    }
    tasks = storage.table(document, "tasks", path)
    kept = {key: task for key, task in tasks.items() if task.get("sessionId") not in forget} | add
    if kept != tasks:
        document["tables"]["tasks"] = kept
        storage.write(path, document)
