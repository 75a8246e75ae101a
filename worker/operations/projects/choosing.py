"""Takes single conversations into their project's mirror, or out of it."""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core import durable
from dsh_steward.worker.core.errors import MustWait, Refusal
from dsh_steward.worker.dsh.paths import is_within
from dsh_steward.worker.operations.projects import manage, sync
from dsh_steward.worker.operations.projects.incoming import Incoming
from dsh_steward.worker.operations.projects.mirror import Mirror, is_in_checkout
from dsh_steward.worker.operations.projects.outgoing import Outgoing
from dsh_steward.worker.requests.carrying import ExcludeFromProject, IncludeInProject
from dsh_steward.worker.state.projects import Pairing
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.transaction.attempt import Attempt


def include(attempt: Attempt, request: IncludeInProject) -> None:
    for root, sessions in _by_project(attempt, request.ids).items():
        ids = [session.id for session in sessions]
        with sync.holding(attempt, root, set(ids)) as mirror:
            for session_id in ids:
                pairing = mirror.edit(session_id)
                pairing.chosen, pairing.home_stamp = True, None
                if not is_in_checkout(pairing, mirror.files.get(session_id)):
                    mirror.pairings[session_id] = Pairing(was_here=True, chosen=True)
            _import(mirror)
            Outgoing(mirror, ids if request.allow_secrets else ()).run()
            mirror.save(Result(each, reason="already in the mirror") for each in _untold(attempt, ids))


def exclude(attempt: Attempt, request: ExcludeFromProject) -> None:
    for root, sessions in _by_project(attempt, request.ids).items():
        with sync.holding(attempt, root, {session.id for session in sessions}) as mirror:
            for session in sessions:
                pairing = mirror.edit(session.id)
                if pairing.chosen is False and session.id in mirror.files:  # a merge brought them back
                    pairing.chosen = None
            _import(mirror)  # the files may hold turns from another clone
            for session_id, family in attempt.catalog.families(sessions).items():
                if not mirror.pairing(session_id).not_imported:
                    with attempt.refusing(session_id):
                        _take_out(mirror, [member.id for member in family])


def _by_project(attempt: Attempt, names: list[str]) -> dict[Path, list[Session]]:
    roots, found = manage.roots(attempt.steward), defaultdict(list)
    for session in attempt.resolve(names):
        with attempt.refusing(session.id):
            if session.parent and attempt.catalog.with_ids([session.parent]):
                raise Refusal("a subagent goes only with its parent")
            root = next((root for root in roots if is_within(session.cwd or "", root)), None)
            if root is None:
                raise Refusal("it is in no added project; `project add --chosen-only DIR` adds one")
            found[Path(root)].append(session)
    return found


def _import(mirror: Mirror) -> None:
    if waiting_for := Incoming(mirror).run():
        raise MustWait(waiting_for)


def _untold(attempt: Attempt, ids: list[str]) -> list[str]:
    previewed = {result.id for result in attempt.preview}
    return [each for each in attempt.without_result(ids) if each not in previewed]


def _take_out(mirror: Mirror, ids: list[str]) -> None:
    found = [mirror.files[each] for each in ids if each in mirror.files]
    if mirror.pairing(ids[0]).chosen is False:
        mirror.save([Result(ids[0], reason="already out of the mirror")])
        return
    folders = [folder for files in found for folder in files.folders]
    if not mirror.attempt.dry_run:
        for files in found:
            for path in (
                *(each.path for each in files.additions.values()),
                *(log.path for log in files.older),
            ):
                os.unlink(path)
        durable.sync_all(folders)
        for folder in folders:
            with suppress(OSError):  # it holds something of the user's
                os.rmdir(folder)
    for session_id in ids:
        mirror.edit(session_id)
        mirror.pairings[session_id] = Pairing(was_here=True, chosen=False if session_id == ids[0] else None)
    mirror.save([Result(ids[0], "session.excluded", before=next(iter(folders), None))])
