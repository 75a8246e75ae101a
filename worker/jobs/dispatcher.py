"""Sends each ready task to its actor, and again if it went missing: with a killed worker or a wiped Redis."""

import time
from collections import defaultdict

from dsh_steward.worker.core import flock
from dsh_steward.worker.jobs import queue, sharing
from dsh_steward.worker.jobs.broker import Broker
from dsh_steward.worker.jobs.queue import Ready
from dsh_steward.worker.steward import Steward

ANY_TASK_ACTOR = "run-task"  # for a task of no known kind, and in messages of version 0.1
RESEND_SECONDS = 2
GATHER_SECONDS = 0.5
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
        # Of tasks that can share a transaction, one is under way at a time, and the next takes all that came.
        under_way = {task.kind for task, at in self._sent_at.items() if now - at < GATHER_SECONDS}
        by_queue = defaultdict(list)
        for task in ready:
            if now - self._sent_at.get(task, -RESEND_SECONDS) >= RESEND_SECONDS:
                actor = broker.actors.get(task.kind) or broker.get_actor(ANY_TASK_ACTOR)
                by_queue[actor.queue_name].append((task, actor))
        for name, due in by_queue.items():
            depth = broker.connection.depth(name)
            # While the queue holds anything, what was sent before may still be on it.
            for task, actor in [each for each in due if not (depth and each[0] in self._sent_at)]:
                if depth < QUEUE_WINDOW and not (task.kind in under_way and task.kind in sharing.KINDS):
                    self._sent_at[task] = now
                    if not flock.is_held(queue.claim_path(self._steward.home, task.id)):
                        actor.send(version=1, task=task.id)
                        under_way.add(task.kind)
                        depth += 1
