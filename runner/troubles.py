"""Telling an outage or a full disk from a fault of the worker's own, and when to try again."""

from datetime import timedelta

import structlog
from sqlalchemy.exc import OperationalError

from policies.errors import ServiceError, Unavailable
from policies.retry import AFTER_OUTAGE, Retry
from runner import clock

log = structlog.get_logger()


def is_outside(error: Exception) -> bool:
    return isinstance(error, ServiceError | OSError | OperationalError)


def reason(error: Exception) -> str:
    """It may be shown on the board. SQLAlchemy's own text has the statement and its values."""
    return str(error.orig if isinstance(error, OperationalError) else error) or type(error).__name__


def warn(event: str, error: Exception, **about: object) -> None:
    """With a traceback only where that would help."""
    log.warning(event, **about, reason=reason(error), exc_info=not is_outside(error) and error)


def after_outage(earlier: Retry | None, error: Exception) -> Retry:
    """The next try, and never sooner than the service asked for."""
    retry = Retry.after(earlier, reason(error), clock.now(), AFTER_OUTAGE)
    asked = timedelta(seconds=error.retry_after if isinstance(error, Unavailable) else 0)
    return retry.but(until=max(retry.until, clock.now() + asked))
