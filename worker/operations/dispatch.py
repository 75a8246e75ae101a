"""Which operation serves which request."""

import importlib
import os
import pkgutil
from collections.abc import Callable
from typing import Any, TypeVar

from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.requests.base import ForIds
from dsh_steward.worker.requests.codec import Task
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.transaction.attempt import Attempt

T = TypeVar("T", bound=Task)

_OPERATIONS: dict[type, Callable[[Attempt, Any], None]] = {}


def operation(handler: Callable[[Attempt, T], None]) -> Callable[[Attempt, T], None]:
    """Makes `handler` serve the type of request that its second parameter has."""
    _OPERATIONS[list(handler.__annotations__.values())[1]] = handler
    return handler


def load(task: Task | None = None) -> None:
    """Imports every operation, or only as far as the one for `task`, beginning with the likeliest."""
    names = [module.name for module in pkgutil.walk_packages([os.path.dirname(__file__)], f"{__package__}.")]
    verb = task.kind.partition("_")[0] if task else ""
    for name in sorted(names, key=lambda name: not name.rpartition(".")[2].startswith(verb)):
        if type(task) not in _OPERATIONS:
            importlib.import_module(name)


def perform(attempt: Attempt, task: Task) -> None:
    if type(task) not in _OPERATIONS:
        load(task)
    _OPERATIONS[type(task)](attempt, task)


def rehearse(steward: Steward, request: Task) -> tuple[list[Result], str | None]:
    """A dry run: the results that a job would have, and why it would be refused as a whole."""
    preview: list[Result] = []
    tasks = [request]
    last: list[Task] = []
    while tasks or last:
        task = (tasks or last).pop(0)
        attempt = Attempt(steward, request.kind, job="dry-run", task=0, cause="dry-run", locks=None)
        try:
            perform(attempt, task)
        except Refusal as refusal:
            attempt.reject((name, refusal) for name in (task.ids if isinstance(task, ForIds) else ()))
            return preview + attempt.preview, str(refusal)
        preview += attempt.preview
        tasks += [each.task for each in attempt.follow_ups if not each.is_last]
        last += [each.task for each in attempt.follow_ups if each.is_last]
    return preview, None
