"""Creates a conversation, in the format that this home's dsh writes."""

import uuid
from collections.abc import Callable

from worker.catalog.scan import Depth
from worker.core.clock import now_ms
from worker.core.errors import Refusal
from worker.dsh import compose, header, paths, writing
from worker.dsh.compose import Draft
from worker.dsh.paths import LogName
from worker.dsh.summary import Summary
from worker.host.change import Change, Placement
from worker.operations import naming
from worker.operations.journal import Unit
from worker.operations.requests import New
from worker.operations.results import Result
from worker.operations.transaction import transaction
from worker.operations.work import Work

BUILT_IN_PRESETS = ("standard", "minimal", "ptc", "cordis")


def new(work: Work, request: New) -> None:
    cwd = naming.directory_named(work.registry(), request.directory)
    title = [compose.title(compose.clean_title(request.title))] if request.title else []
    bridge = next((each for each in work.steward.door.bridges() if each.greeting.registry == "ready"), None)
    if request.first_message and bridge is None:
        raise Refusal("a first message needs a running dsh with the bridge")
    if request.preset:
        _require_preset(work, request.preset, bridge.presets() if bridge else None)
    # The sidebar hides a blank session, so one that has nothing in it yet gets an empty turn.
    is_blank = request.blank or request.first_message is not None
    result = Result(id_for(work), "session.created", after=cwd)
    create(
        work,
        result,
        cwd,
        lambda version: ([] if is_blank else compose.delivering(version, Summary(), None)) + title,
        request.preset,
    )
    if bridge and request.first_message and not work.dry_run:
        bridge.prompt(result.id, request.first_message, request_id=work.job)


def _require_preset(work: Work, preset: str, offered: list[str] | None) -> None:
    """dsh cannot open a session whose preset it lacks. If it cannot be asked, one in use is safe too."""
    if offered is not None:
        if preset not in offered:
            raise Refusal(f"dsh has no preset {preset!r}; it has {', '.join(offered)}")
    elif preset not in BUILT_IN_PRESETS:
        work.catalog.refresh(Depth.ARRIVALS)
        details = work.catalog.details(session.folder for session in work.catalog.sessions()).values()
        if not any(detail.header and detail.header.agent_preset == preset for detail in details):
            raise Refusal(
                f"the preset {preset!r} is not one of {', '.join(BUILT_IN_PRESETS)}, and no session uses it; "
                "start dsh with the bridge, so that it can be asked"
            )


def id_for(work: Work) -> str:
    """The same for each attempt at a job, so that a repeat cannot make a second session."""
    return naming.ID_PREFIX + str(uuid.uuid5(uuid.NAMESPACE_URL, f"{work.home.id}/{work.job}"))


def create(
    work: Work, result: Result, cwd: str, events: Callable[[int], list[Draft]], preset: str | None
) -> None:
    """`events` gives the log's content for a format version."""
    with work.locked([result.id]), transaction(work) as current:
        if not work.without_result([result.id]):
            return
        work.require_door()
        name = _written_by_dsh(work)
        fields = header.new_fields(name.version, result.id, now_ms(), cwd, preset)
        content = [
            writing.header_bytes(fields, name.compressed),
            writing.event_bytes(events(name.version), 0, name.compressed),
        ]
        step = current.build(paths.folder_for(cwd, result.id), [(name, content)])
        change = Change(place=[Placement(result.id, cwd)])
        current.commit([Unit([result], [step], change, relabel=[result.id], is_creation=True)])


def _written_by_dsh(work: Work) -> LogName:
    """A running dsh says. Otherwise it is the highest version in the home, since upgrades only add."""
    said = [bridge.greeting.log_name for bridge in work.steward.door.bridges() if bridge.greeting.log_name]
    if not said:
        work.catalog.refresh(Depth.ARRIVALS)
    names = set(filter(None, map(paths.parse_log_name, said or work.catalog.log_names())))
    if not names:
        raise Refusal(
            "the format that this home's dsh writes cannot be told, because the home has no session yet; "
            "start one in dsh, or run dsh with the bridge"
        )
    if len({name.compressed for name in names}) > 1:
        raise Refusal("the home mixes plain and compressed logs; run `dsh-steward doctor`")
    name = max(names)
    if name.version > paths.NEWEST_VERSION:
        raise header.newer_version(name.version)
    compose.require_writable(name.version)
    return name
