"""What a repair did to a log, for the user and the audit. It never quotes what anyone said."""

from collections import Counter, defaultdict

from dsh_steward.worker.dsh.validation.flaw import shortened

LISTED_SUBJECTS = 6


class Changes:
    def __init__(self) -> None:
        self._subjects: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def note(self, verb: str, subject: object) -> None:
        """`subject` is an event's type, or a few words."""
        self._subjects[verb][shortened(subject) if isinstance(subject, str) else "row with no type"] += 1

    def has(self, verb: str) -> bool:
        return verb in self._subjects

    def __str__(self) -> str:
        return "; ".join(f"{verb} {_listed(counts)}" for verb, counts in self._subjects.items())


def _listed(counts: Counter[str]) -> str:
    shown = counts.most_common(LISTED_SUBJECTS)
    rest = counts.total() - sum(count for _, count in shown)
    words = [f"{subject} ({count} times)" if count > 1 else subject for subject, count in shown]
    return ", ".join(words) + (f" and {rest} more" if rest else "")
