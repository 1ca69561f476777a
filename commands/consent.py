"""Asks before `reproduce` or `bisect` downloads anything."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import LogscanError
from ..reports.environments import consent_text
from ..rerun.pytorch.environments.results import Download

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Consent:
    yes: bool
    ask: Callable[[str], bool] | None

    def __call__(self, downloads: Sequence[Download], notes: Sequence[str], cache: Path) -> None:
        listing = consent_text(downloads, notes, cache)
        if self.yes:
            log.info("%s", listing)
        elif self.ask is None:
            raise LogscanError(
                f"nothing is downloaded without your consent. To give it, add --yes.\n{listing}"
            )
        elif not self.ask(listing):
            raise LogscanError("nothing was downloaded.")
