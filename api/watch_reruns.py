"""Re-runs the worst point of each new event, and words the commands that do so."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ..alerts.progress import Case
from ..alerts.results import WatchedEvent
from ..analysis.variants import key_at
from ..errors import LogscanError
from ..records import Series, SeriesKey
from ..reports.names import series_name
from ..rerun.results import Rerun
from .rerun_command import is_command, rerun_command, selection_of
from .workspace import PathLike, Workspace

log = logging.getLogger(__name__)

_LONGEST_REASON = 600


@dataclass(frozen=True)
class Rerunner:
    ws: Workspace
    where: Mapping[str, str]
    store: PathLike | None  # as the user gave them
    config: PathLike | None

    def commands(self, event: WatchedEvent) -> list[str]:
        if event.alert.is_silence:
            return []
        case = self._runnable(event) or event.cases[0]
        return list(dict.fromkeys([self._command(case, "reproduce"), self._command(case, "bisect")]))

    def confirm(self, events: Sequence[WatchedEvent], seconds: float, like_ci: bool) -> None:
        """Puts a verdict in each event's alert. They share the time."""
        deadline = time.monotonic() + seconds
        runnable = [(event, self._runnable(event)) for event in events if not event.alert.is_silence]
        left = sum(case is not None for _, case in runnable)
        for event, case in runnable:
            verdict, reason = "not-run", "logscan.toml gives no way to run these series."
            if case and (share := (deadline - time.monotonic()) / left) <= 0:
                reason = "The time limit had run out."
            elif case:
                verdict, reason = self._rerun(case, share, like_ci)
                left -= 1
            event.alert.rerun = {"verdict": verdict, "reason": reason[:_LONGEST_REASON]}

    def _rerun(self, case: Case, seconds: float, like_ci: bool) -> tuple[str, str]:
        from .reruns import reproduce

        key, job = _point_of(case)
        name = f"{series_name(key.model, case.timeline.labelled.label)} {key.metric}"
        others = [one.key for one in _siblings(case) if one.key.metric == key.metric and one.key != key]
        log.info("Re-running %s of job %s", name, job)
        try:
            rerun = reproduce(
                job,
                model=[key.model],
                metric=key.metric,
                where={**self.where, **selection_of(key, others)},
                like_ci=like_ci,
                yes=like_ci,
                time_limit=seconds,
                store=self.store,
                config=self.config,
            )
        except LogscanError as error:
            return "not-run", f"{name}: {error}"
        if not isinstance(rerun, Rerun):
            return "not-run", f"{name}: its name matches several models."
        return rerun.verdict, f"{name}: {rerun.reason}"

    def _runnable(self, event: WatchedEvent) -> Case | None:
        """The worst series that there is a way to run."""
        kinds: dict[tuple[str, str], Case] = {}
        for case in event.cases:
            if case.outcome == "standing":
                kinds.setdefault(case.timeline.key[:2], case)
        return next((case for case in kinds.values() if is_command(self._command(case, "reproduce"))), None)

    def _command(self, case: Case, verb: Literal["reproduce", "bisect"]) -> str:
        key, job = _point_of(case)
        return rerun_command(
            self.ws,
            key,
            job,
            _siblings(case),
            where=self.where,
            store=self.store,
            config=self.config,
            verb=verb,
        )


def _siblings(case: Case) -> list[Series]:
    return case.timeline.labelled.siblings


def _point_of(case: Case) -> tuple[SeriesKey, str]:
    """The first bad run, whose history before it is the healthy one."""
    at = min(case.start, len(case.timeline.jobs) - 1)
    return key_at(case.timeline.series, at), case.timeline.jobs[at]
