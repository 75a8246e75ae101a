"""Holds a log's verdict against the home: the dsh that it is used with, its presets and its images."""

from collections.abc import Iterable
from functools import cached_property

from dsh_steward.worker.core import durable
from dsh_steward.worker.core.errors import StewardError
from dsh_steward.worker.dsh import attachments, paths, presets, projections
from dsh_steward.worker.dsh.attachments import AttachmentStore
from dsh_steward.worker.host.link import Bridge
from dsh_steward.worker.operations.doctor.findings import Kind
from dsh_steward.worker.operations.doctor.logs import Examined
from dsh_steward.worker.steward import Steward

Causes = dict[str, str]  # by the kind of finding


class Diagnosis:
    """One look at the home. It reads each thing when it is first needed."""

    def __init__(self, steward: Steward, log_names: Iterable[str], *, is_upgrading: bool = False) -> None:
        self._steward = steward
        self._log_names = list(log_names)
        self._is_upgrading = is_upgrading
        self._attachments = AttachmentStore(steward.home.root)

    @cached_property
    def is_upgraded(self) -> bool:
        """Whether anything shows that a dsh newer than 0.1.1 uses this home."""
        home = self._steward.home
        if self._newest_version or projections.was_imported(home.storages):
            return True
        profiles = durable.listing(home.root / "profiles")
        return bool(profiles) and "node_modules" not in profiles  # 0.1.1 makes that folder at every start

    @cached_property
    def _newest_version(self) -> int:
        """Of the logs that are here, or that a running dsh writes."""
        if self._is_upgrading:
            return paths.NEWEST_VERSION
        names = [*self._log_names, *(bridge.greeting.log_name or "" for bridge in self._bridges)]
        return max((name.version for name in map(paths.parse_log_name, names) if name), default=0)

    def causes(self, examined: Examined) -> Causes:
        """What is wrong behind the header, the worst first."""
        if not (verdict := examined.verdict):
            return {}
        causes: Causes = {}
        if examined.ends_in_zeros:
            causes[Kind.ZERO_TAIL] = "the log ends in zeros, as after a power cut"
        elif problem := verdict.problem_for(self.is_upgraded if verdict.upgrade else True):
            causes[problem.fault] = problem.cause
        if self.lacks_preset(verdict.preset):
            causes[Kind.MISSING_PRESET] = f"dsh has no preset {verdict.preset!r}"
        if lost := self.lost_images(verdict.images):
            causes[Kind.MISSING_ATTACHMENT] = f"the image {min(lost)[:80]} is not in {self._attachments.root}"
        if verdict.upgrade and not self.is_upgraded:
            causes[Kind.UPGRADE] = verdict.upgrade
        if verdict.ignored and not verdict.problem:
            causes[Kind.IGNORED_ROWS] = verdict.ignored
        elif verdict.is_torn:
            causes[Kind.TORN] = "the last write was cut short"
        return causes

    def lacks_preset(self, preset: str | None) -> bool:
        if preset is None or preset in presets.BUILT_IN_PRESETS:
            return False
        return self._presets is not None and preset not in self._presets

    def lost_images(self, ids: Iterable[str]) -> frozenset[str]:
        return frozenset(filter(self._is_lost, ids))

    def _is_lost(self, image_id: str) -> bool:
        image = attachments.of_part({"type": "image", "attachment": {"attachmentId": image_id}})
        try:
            return image is None or not self._attachments.size(image)
        except OSError:
            return False  # an error while looking proves nothing

    @cached_property
    def _presets(self) -> set[str] | None:
        """Those of a running dsh, and those of the other profiles. None if that cannot be told."""
        root = self._steward.home.root
        try:
            offered = (name for bridge in self._bridges for name in bridge.presets() or ())
            older = presets.in_folders(root) if self._newest_version < paths.NEWEST_VERSION else ()
            return presets.declared(root).union(offered, older)
        except (OSError, StewardError):
            return None

    @cached_property
    def _bridges(self) -> list[Bridge]:
        return self._steward.host.bridges()
