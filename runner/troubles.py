"""Telling an outage or a full disk from a fault of the worker's own."""

import structlog
from sqlalchemy.exc import OperationalError

from policies.errors import ServiceError

log = structlog.get_logger()


def is_outside(error: Exception) -> bool:
    return isinstance(error, ServiceError | OSError | OperationalError)


def reason(error: Exception) -> str:
    """It may be shown on the board. SQLAlchemy's own text has the statement and its values."""
    return str(error.orig if isinstance(error, OperationalError) else error) or type(error).__name__


def warn(event: str, error: Exception, **about: object) -> None:
    """With a traceback only where that would help."""
    log.warning(event, **about, reason=reason(error), exc_info=not is_outside(error) and error)
