"""The store and the configuration that one call works with."""

import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ..core.config import load_config
from ..core.errors import WriteError
from ..core.progress import Progress, no_progress
from ..scrapers.this_job import base_of_job
from .folder import BusyError, Store
from .history import History
from .ingest.parser_set import ParserSet, cached_formats, own_parsers, store_parsers
from .main_branch import Checkout
from .migrations import open_store

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


def reference_to(target: PathLike | int) -> str:
    """A job's id or a path as text. `str` does not give the path of every PathLike."""
    return os.fspath(target) if isinstance(target, os.PathLike) else str(target)


class Workspace:
    def __init__(
        self, store: PathLike | None = None, config: PathLike | None = None, take: Iterable[str] = ()
    ) -> None:
        self._store_path = store
        self.config = load_config(config).taking(take)

    @cached_property
    def store(self) -> Store:
        """Opened on first use, so that a command that needs no store migrates none."""
        return open_store(self._store_path)

    @cached_property
    def checkout(self) -> Checkout:
        """The git clone that holds logscan.toml, or else the current folder."""
        _, target, head = base_of_job()
        return Checkout(self.config.path.parent if self.config.path else Path.cwd(), target, head)

    def parsers(self) -> ParserSet:
        """The formats and patterns that this configuration reads with."""
        return own_parsers(cached_formats(self.store), self.store.manifest().patterns, self.config)

    def refresh(self, progress: Progress = no_progress) -> ParserSet:
        """For a writer: derives rows again where a format or a pattern has changed."""
        self._refresh(progress, writing=True)
        parsers = self.parsers()
        parsers.check()
        return parsers

    def history(self) -> History:
        return History(self._for_reading(), self.config, self.checkout)

    def _refresh(self, progress: Progress, *, writing: bool) -> None:
        manifest, formats = self.store.manifest(), cached_formats(self.store)
        wanted = store_parsers(formats, manifest.patterns, self.config, writing=writing)
        # Tables that this configuration does not read are left for one that does to bring up to date.
        is_unused = wanted.version != own_parsers(formats, manifest.patterns, self.config).version
        if wanted.saved != manifest.patterns or not (is_unused or manifest.derived_by(wanted.version)):
            from .ingest.rebuilding import refresh

            refresh(self.store, self.config, progress, writing=writing)

    def _for_reading(self) -> Store:
        """The store with tables that this configuration's parsers derived. It never waits for a writer."""
        if not self.store.manifest().segments:
            return self.store
        with suppress(BusyError, WriteError):
            self._refresh(no_progress, writing=False)
        parsers = self.parsers()
        if self.store.manifest().derived_by(parsers.version):
            return self.store
        from .ingest.rebuilding import with_cached_tables

        try:
            return with_cached_tables(self.store, parsers)
        except WriteError as error:
            log.warning("these rows come from older parsers or patterns: %s", error)
            return self.store
