"""The only exceptions that cross a protocol. Each message is a sentence for a person."""


class SetupError(Exception):
    """The worker cannot start as it is set up. The message names the cause and the fix."""


class ServiceError(Exception):
    """Something outside the worker did not do what was asked."""


class Unavailable(ServiceError):
    """It may work later, unchanged."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Denied(ServiceError):
    """The credentials are wrong or lack a right; nothing works until an operator acts."""


class Missing(ServiceError):
    """The thing does not exist."""


class Refused(ServiceError):
    """The service understood this request and will not do it."""
