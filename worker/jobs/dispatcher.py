"""Sends each ready task to its actor, and again if it went missing: with a killed worker or a wiped Redis."""

import time
from collections import defaultdict

from dsh_steward.worker.core import flock
from dsh_steward.worker.jobs import queue
from dsh_steward.worker.jobs.broker import Broker
from dsh_steward.worker.jobs.queue import Ready
from dsh_steward.worker.jobs.runner import claim_path
from dsh_steward.worker.steward import Steward

ANY_TASK_ACTOR = "run-task"  # for a task of no known kind, and in messages of version 0.1
RESEND_SECONDS = 2
# A short queue lets a task that is sent again go ahead of a long backlog.
QUEUE_WINDOW = 32


class Dispatcher:
    def __init__(self, steward: Steward, broker: Broker) -> None:
        self._steward = steward
        self._broker = broker
        self._sent_at: dict[Ready, float] = {}  # a task that is postponed is a new key

    def send_ready(self) -> None:
        broker, now = self._broker, time.monotonic()
        ready = queue.ready(self._steward)
        self._sent_at = {task: self._sent_at[task] for task in ready if task in self._sent_at}
        by_queue = defaultdict(list)
        for task in ready:
            if now - self._sent_at.get(task, -RESEND_SECONDS) >= RESEND_SECONDS:
                actor = broker.actors.get(task.kind) or broker.get_actor(ANY_TASK_ACTOR)
                by_queue[actor.queue_name].append((task, actor))
        for name, due in by_queue.items():
            depth = broker.connection.depth(name)
            # While the queue holds anything, what was sent before may still be on it.
            unsent = [(task, actor) for task, actor in due if not (depth and task in self._sent_at)]
            for task, actor in unsent[: max(QUEUE_WINDOW - depth, 0)]:
                if task not in self._sent_at or not flock.is_held(claim_path(self._steward.home, task.id)):
                    actor.send(version=1, task=task.id)
                self._sent_at[task] = now
