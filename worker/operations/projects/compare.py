"""How two copies of one log relate. Headers differ between clones, so only the bodies count."""

from typing import NamedTuple

from dsh_steward.worker.dsh import events
from dsh_steward.worker.dsh.log import Log

# dsh writes the first on merely opening a session; the second is how a clone points one at itself.
_LOCAL_EVENTS = ("session/end-seed", "working-directory/change")


class Comparison(NamedTuple):
    shared_bytes: int  # of the body, up to the end of a frame
    home_has_more: bool
    repository_has_more: bool


def compare(home: Log, repository: Log, known_shared: int = 0) -> Comparison:
    equal = _equal_bytes(home, repository, known_shared)
    shared = home.whole_end(home.body_start + known_shared, home.body_start + equal) - home.body_start
    is_prefix = repository.body_start + equal == repository.size  # perhaps cut short in mid-frame
    return Comparison(shared, _says_more(home, shared), not is_prefix and _says_more(repository, shared))


def _equal_bytes(home: Log, repository: Log, equal: int) -> int:
    for piece in home.stored(home.body_start + equal, home.size):
        other = repository.read(repository.body_start + equal, len(piece))
        if piece != other:
            differing = (
                at for at, (ours, theirs) in enumerate(zip(piece, other, strict=False)) if ours != theirs
            )
            return equal + (len(other) if piece.startswith(other) else next(differing))
        equal += len(piece)
    return equal


def _says_more(log: Log, shared: int) -> bool:
    return any(
        event.type not in _LOCAL_EVENTS for event in events.decode(log.all_lines(log.body_start + shared))
    )
