"""How a long call says how far it is."""

from collections.abc import Callable

# Called with what is being done, how many are done, and the total where it is known.
Progress = Callable[[str, int, int | None], None]


def no_progress(what: str, done: int, total: int | None) -> None:
    """The Progress of callers that show none."""
