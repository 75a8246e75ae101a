"""Moves a whole project to another folder."""

from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.operations.dispatch import operation
from dsh_steward.worker.operations.move import share_out
from dsh_steward.worker.queries import naming
from dsh_steward.worker.requests.moving import Hop, MoveProject
from dsh_steward.worker.transaction.attempt import Attempt


@operation
def move_project(attempt: Attempt, request: MoveProject) -> None:
    registry = attempt.registry()
    source, target = (
        naming.place_named(registry, request.source),
        naming.directory_named(registry, request.to),
    )
    # The old name may since have become a link to the new folder.
    spellings = {source, request.source.rstrip("/")}
    attempt.catalog.refresh()
    sessions = attempt.catalog.sessions()
    stored = {session.id for session in sessions}
    inside = [each for each in sessions if each.cwd in spellings or registry.path_of(each.id) == source]
    if not inside:
        raise Refusal(f"no session belongs to {source}")
    hops = {
        each.id: Hop(each.id, target, None if each.kind == "subagent" else target, each.cwd)
        for each in inside
        if each.parent not in stored
    }
    share_out(attempt, list(hops.values()), named=False)
