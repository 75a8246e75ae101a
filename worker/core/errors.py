"""Errors whose message is one line, fit to show to the user."""


class StewardError(Exception):
    """Something failed for a cause that the message names."""


class UsageError(StewardError):
    """A setting or an argument is wrong."""


class Refusal(StewardError):
    """A rule forbids the change. Trying again gives the same answer."""


class MustWait(StewardError):
    """The change is not safe now and may be later."""


class Contended(MustWait):
    """Another of our workers is in the way, so the wait is short and needs nothing from the user."""


def describe(error: BaseException) -> str:
    """One line that names the cause of any error."""
    if isinstance(error, StewardError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return " ".join(f"{type(error).__name__}: {error}".split())
