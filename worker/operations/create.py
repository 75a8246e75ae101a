"""Creates a conversation, in the format that this home's dsh writes."""

import uuid
from collections.abc import Callable

from dsh_steward.worker.catalog.scan import Depth
from dsh_steward.worker.core.clock import now_ms
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh import compose, header, paths, permissions, writing
from dsh_steward.worker.dsh.compose import Draft
from dsh_steward.worker.dsh.permissions import Permission
from dsh_steward.worker.dsh.presets import BUILT_IN_PRESETS
from dsh_steward.worker.dsh.summary import Summary
from dsh_steward.worker.dsh.validation.check import check_bytes
from dsh_steward.worker.host.change import Change, Placement
from dsh_steward.worker.queries import defaults, naming
from dsh_steward.worker.requests.writing import New
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.transaction.attempt import Attempt
from dsh_steward.worker.transaction.commit import transaction
from dsh_steward.worker.transaction.journal import Unit


def new(attempt: Attempt, request: New) -> None:
    cwd = naming.directory_named(attempt.registry(), request.directory)
    title = [compose.title(compose.clean_title(request.title))] if request.title else []
    bridge = next(
        (each for each in attempt.steward.host.bridges() if each.greeting.registry == "ready"), None
    )
    if request.first_message and bridge is None:
        raise Refusal("a first message needs a running dsh with the bridge")
    if request.preset:
        _require_preset(attempt, request.preset, bridge.presets() if bridge else None)
    preset, widest = _taken_from(attempt, request.like) if request.like else (None, None)
    # The sidebar hides a blank session, so one that has nothing in it yet gets an empty turn.
    is_blank = request.blank or request.first_message is not None
    result = Result(id_for(attempt), "session.created", after=cwd)
    create(
        attempt,
        result,
        cwd,
        lambda version: ([] if is_blank else compose.delivering(version, Summary(), None)) + title,
        request.preset or preset,
        widest,
    )
    if bridge and request.first_message and not attempt.dry_run:
        bridge.prompt(result.id, request.first_message, request_id=attempt.job)


def _taken_from(attempt: Attempt, name: str) -> tuple[str | None, Permission]:
    """The preset and the permission that a session has now."""
    folder = naming.session_named(attempt.catalog, name).folder
    detail = attempt.catalog.details([folder])[folder]
    preset = detail.summary.agent_preset or (detail.header.agent_preset if detail.header else None)
    return preset, permissions.of(detail.summary)


def _require_preset(attempt: Attempt, preset: str, offered: list[str] | None) -> None:
    """dsh cannot open a session whose preset it lacks. If it cannot be asked, one in use is safe too."""
    if offered is not None:
        if preset not in offered:
            raise Refusal(f"dsh has no preset {preset!r}; it has {', '.join(offered)}")
    elif preset not in BUILT_IN_PRESETS:
        attempt.catalog.refresh(Depth.ARRIVALS)
        details = attempt.catalog.details(session.folder for session in attempt.catalog.sessions()).values()
        if not any(detail.header and detail.header.agent_preset == preset for detail in details):
            raise Refusal(
                f"the preset {preset!r} is not one of {', '.join(BUILT_IN_PRESETS)}, and no session uses it; "
                "start dsh with the bridge, so that it can be asked"
            )


def id_for(attempt: Attempt) -> str:
    """The same for each attempt at a job, so that a repeat cannot make a second session."""
    return naming.ID_PREFIX + str(uuid.uuid5(uuid.NAMESPACE_URL, f"{attempt.steward.id}/{attempt.job}"))


def create(
    attempt: Attempt,
    result: Result,
    cwd: str,
    events: Callable[[int], list[Draft]],
    preset: str | None,
    widest: Permission | None = None,
) -> None:
    """`events` gives the log's content for a format version. dsh's default permission is for us to apply."""
    with attempt.locked([result.id]), transaction(attempt) as current:
        if not attempt.without_result([result.id]):
            return
        attempt.require_route()
        name = defaults.log_name(attempt.steward)
        permission = permissions.narrowest(
            defaults.permission(attempt.steward), *([widest] if widest else [])
        )
        fields = header.new_fields(name.version, result.id, now_ms(), cwd, preset)
        content = [
            writing.header_bytes(fields, name.compressed),
            writing.event_bytes(permission.drafts() + events(name.version), 0, name.compressed),
        ]
        check_bytes(content, name).require_usable()
        step = current.build(paths.folder_for(cwd, result.id), [(name, content)])
        change = Change(place=[Placement(result.id, cwd)])
        current.commit([Unit([result], [step], change, relabel=[result.id], is_creation=True)])
