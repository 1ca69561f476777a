"""The ways in which a request fails, by what may be done about it."""

from ..core.errors import IncompleteError, LogscanError


class TransientError(IncompleteError):
    """A failure that may be gone on the next try."""


class StalledError(TransientError):
    """A failure that takes long to show, so that repeating it is costly."""


class NotSentError(TransientError):
    """No connection was made, so the server saw nothing."""


class RefusedError(LogscanError):
    """The service answered with an error that a retry will not change."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class RateLimitedError(Exception):
    """The request was refused whole, and may be repeated after a wait."""


class ServerError(TransientError):
    """A 5xx."""


class UnusableError(LogscanError):
    """The server gives something that cannot be used, and would on every try."""


class TooLargeError(UnusableError):
    """A body is past its size limit."""


class UnknownOutcomeError(IncompleteError):
    """A write failed in a way that leaves open whether it took effect."""

    def __init__(self, message: str, answered: bool) -> None:
        super().__init__(message)
        self.answered = answered  # with an error, so the server is no longer at work on it
