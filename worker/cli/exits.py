"""Exit statuses."""

DONE = 0
FAILED = 1  # or refused
USAGE = 2
WAITING = 3
INTERRUPTED = 130
