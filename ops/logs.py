"""The worker's log: one plain line for each event, on standard error."""

import logging
import re
import sys

import stamina.instrumentation
import structlog

from runner.environment import Secrets

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def configure(secrets: Secrets) -> None:
    renderer = structlog.dev.ConsoleRenderer(
        colors=False,
        sort_keys=False,
        pad_event_to=16,
        exception_formatter=structlog.dev.plain_traceback,
    )

    def render(logger: object, level: str, event: structlog.typing.EventDict) -> str:
        """Last of all, so that it covers tracebacks too. People's text cannot steer a terminal."""
        return _CONTROL.sub("?", secrets.redact(renderer(logger, level, event)))

    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("%Y-%m-%d %H:%M:%S", utc=False),
            render,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )
    stamina.instrumentation.set_on_retry_hooks(
        []
    )  # A retry that fails too is logged by its caller.
