"""The worker's own log, on standard error. The audit is a separate thing."""

import logging
import sys

import structlog


def configure(*, verbose: bool, as_json: bool = False) -> None:
    renderer = (
        structlog.processors.JSONRenderer()
        if as_json
        # `repr` keeps control characters in a path or an id away from the terminal.
        else structlog.dev.ConsoleRenderer(
            colors=False,
            repr_native_str=True,
            pad_event_to=16,
            exception_formatter=structlog.dev.plain_traceback,
        )
    )
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("iso"),
            *([structlog.processors.format_exc_info] if as_json else []),
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO if verbose else logging.CRITICAL),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    logging.getLogger("dramatiq").setLevel(logging.ERROR if verbose else logging.CRITICAL)
