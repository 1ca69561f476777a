"""The store and the configuration that one call works with."""

import logging
import os

from ..config import load_config
from ..errors import WriteError
from ..ingest.parsing_rules import Rules
from ..records import Progress, no_progress
from ..store.folder import Store
from ..store.history import History

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


def reference_to(target: PathLike | int) -> str:
    """A job's id or a path as text. `str` alone misspells paths other than pathlib's."""
    return os.fspath(target) if isinstance(target, os.PathLike) else str(target)


class Workspace:
    def __init__(self, store: PathLike | None = None, config: PathLike | None = None) -> None:
        self.store = Store(store)
        self.config = load_config(config)

    def rules(self) -> Rules:
        """The parsers and patterns in force."""
        return Rules.wanted(self.store.manifest(), self.config)

    def refresh(self, progress: Progress = no_progress) -> Rules:
        """Derives rows again where a parser or pattern has changed since they were stored."""
        manifest = self.store.manifest()
        rules = Rules.wanted(manifest, self.config)
        if not rules.reflected_in(manifest):
            from ..ingest.rebuilding import refresh

            refresh(self.store, rules, progress)
        return rules

    def history(self) -> History:
        if self.store.manifest().segments:
            try:
                self.refresh()
            except WriteError as error:
                log.warning("these rows come from older parsers or patterns: %s", error)
        return History(self.store, self.config)
