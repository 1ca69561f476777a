"""The store and the configuration that one call works with."""

import logging
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ..core.config import load_config
from ..core.errors import WriteError
from ..core.records import Progress, no_progress
from ..scrapers.this_job import base_of_job
from .folder import BusyError, Store
from .history import History
from .ingest.format_versions import cached_formats
from .ingest.parser_set import ParserSet, for_reading, for_writing
from .main_branch import Checkout

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


def reference_to(target: PathLike | int) -> str:
    """A job's id or a path as text. `str` does not give the path of every PathLike."""
    return os.fspath(target) if isinstance(target, os.PathLike) else str(target)


class Workspace:
    def __init__(self, store: PathLike | None = None, config: PathLike | None = None) -> None:
        self.store = Store(store)
        self.config = load_config(config)

    @cached_property
    def checkout(self) -> Checkout:
        """The git clone that holds logscan.toml, or else the current folder."""
        _, target, head = base_of_job()
        return Checkout(self.config.path.parent if self.config.path else Path.cwd(), target, head)

    @property
    def _formats(self) -> str:
        return cached_formats(self.store)

    def parsers(self) -> ParserSet:
        """The formats and patterns that this configuration reads with."""
        return for_reading(self._formats, self.store.manifest().patterns, self.config).own

    def refresh(self, progress: Progress = no_progress) -> ParserSet:
        """For a writer: derives rows again where a format or a pattern has changed."""
        manifest = self.store.manifest()
        choice = for_writing(self._formats, manifest.patterns, self.config)
        if not choice.reflected_in(manifest):
            from .ingest.rebuilding import refresh

            refresh(self.store, self.config, for_writing, progress)
        choice.own.check()
        return choice.own

    def history(self) -> History:
        try:
            return History(self._up_to_date(), self.config, self.checkout)
        except WriteError as error:
            log.warning("these rows come from older parsers or patterns: %s", error)
            return History(self.store, self.config, self.checkout)

    def _up_to_date(self) -> Store:
        """The store with rows from the current parsers. If a writer holds it, they go in private tables."""
        manifest = self.store.manifest()
        if not manifest.segments:
            return self.store
        choice = for_reading(self._formats, manifest.patterns, self.config)
        if not choice.reflected_in(manifest):
            from .ingest.rebuilding import refresh

            with suppress(BusyError):
                refresh(self.store, self.config, for_reading, wait=False)
            manifest = self.store.manifest()
            choice = for_reading(self._formats, manifest.patterns, self.config)
        if manifest.derived_by(choice.own.version):
            return self.store
        from .ingest.private_tables import with_private_tables

        return with_private_tables(self.store, self.config, choice.own)
