"""Brings a project's repository and the home level, in both directions."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from dsh_steward.worker.catalog.scan import Depth
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.operations.projects import manage, outgoing
from dsh_steward.worker.operations.projects.incoming import Incoming
from dsh_steward.worker.operations.projects.mirror import Mirror
from dsh_steward.worker.operations.projects.outgoing import Outgoing
from dsh_steward.worker.requests.carrying import SyncProject
from dsh_steward.worker.transaction.attempt import Attempt

AUTOMATIC_CAUSE = "file-changed"


def sync(attempt: Attempt, request: SyncProject) -> None:
    with holding(attempt, manage.added_root(attempt.steward, request.directory)) as mirror:
        waiting_for = Incoming(mirror, request.trust).run()
        Outgoing(mirror, request.allow_secrets).run()
    if waiting_for:
        attempt.follow_with(request, waiting_for)


@contextmanager
def holding(attempt: Attempt, root: Path, only: Collection[str] | None = None) -> Iterator[Mirror]:
    if not root.is_dir():
        raise Refusal(f"{root} no longer exists")
    with attempt.alone(manage.lock_name(str(root))):
        attempt.catalog.refresh(Depth.ARRIVALS)
        attempt.catalog.reread(session.folder for session in attempt.catalog.within(str(root)))
        mirror = Mirror(attempt, root, attempt.cause == AUTOMATIC_CAUSE, only)
        outgoing.audit_interrupted(mirror)
        yield mirror
