"""The errors that a user can cause. Each message says what failed, where, and what to do next."""


class LogscanError(Exception):
    """Bad usage or bad input."""

    exit_code = 2


class WriteError(LogscanError):
    """The disk is full, read-only or failing."""


class IncompleteError(LogscanError):
    """The work stopped early and a retry may get more. What was got is kept."""

    exit_code = 3
