"""Which vLLM server a run measured, in a log that holds the server's lines too."""

from .arguments import Arguments


class Servers:
    def __init__(self) -> None:
        self._latest: Arguments = {}
        self._models: set[str | None] = set()  # of those that started since the last run
        self._come_first: bool | None = None

    def started(self, engine: Arguments) -> None:
        self._models.add(engine.get("model"))
        self._latest = engine if len(self._models) == 1 else {}  # of two, either may be measured

    def forget(self) -> None:
        self._latest, self._models = {}, set()

    def measured(self) -> Arguments:
        """Its engine's arguments, or none where that is in doubt."""
        if self._come_first is None:  # or else a server's log may be printed after its run
            self._come_first = bool(self._models)
        self._models = set()
        return self._latest if self._come_first else {}
