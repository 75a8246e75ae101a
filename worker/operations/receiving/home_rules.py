"""What this home asks of a session that arrives."""

from typing import NamedTuple

from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh import layers, paths
from dsh_steward.worker.dsh.permissions import Permission
from dsh_steward.worker.operations.doctor.diagnosis import Diagnosis
from dsh_steward.worker.queries import defaults
from dsh_steward.worker.steward import Steward


class HomeRules(NamedTuple):
    permission: Permission  # the widest that an untrusted one may have
    compressed: bool
    newest_version: int  # that a running dsh reads
    diagnosis: Diagnosis

    @classmethod
    def of(cls, steward: Steward) -> "HomeRules":
        """Unlike a new session, one that arrives can be the home's first."""
        names = (paths.parse_log_name(bridge.greeting.log_name or "") for bridge in steward.host.bridges())
        said = list(filter(None, names))
        encodings = steward.catalog.encodings() or {name.compressed for name in said}
        if len(encodings) > 1:
            raise Refusal("the home mixes plain and compressed logs; run `dsh-steward doctor`")
        if not encodings:
            configured = layers.values(steward.home.root, "session-persistence-jsonl", "compression")
            encodings = {configured != {"none"}}
        newest = min((name.version for name in said), default=paths.NEWEST_VERSION)
        diagnosis = Diagnosis(steward, steward.catalog.log_names())
        return cls(defaults.permission(steward), encodings.pop(), newest, diagnosis)
