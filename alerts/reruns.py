"""Re-runs the worst point of each new event, and writes the commands that do so."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ..analysis.variants import key_at
from ..core.errors import LogscanError
from ..core.masking import masked
from ..core.records import Series
from ..core.series_key import SeriesKey
from ..reports.names import series_name
from ..rerun.bisection.results import Bisection
from ..rerun.command_line import is_command, rerun_command, selection_of
from ..rerun.git import is_own_commit
from ..rerun.results import Rerun
from ..store.workspace import PathLike, Workspace
from .finding_status import SeriesCase
from .results import WatchedEvent

log = logging.getLogger(__name__)

_LONGEST_REASON = 600


@dataclass(frozen=True)
class Rerunner:
    ws: Workspace
    where: Mapping[str, str]
    store: PathLike | None  # as the user gave them
    config: PathLike | None
    reproduce: Callable[..., object]  # the commands
    bisect: Callable[..., Bisection]
    seconds: float | None  # for all re-runs together; None if none is wanted
    like_ci: bool

    def commands(self, event: WatchedEvent) -> list[str]:
        if event.alert.is_silence:
            return []
        case = self._runnable(event) or event.cases[0]
        return list(dict.fromkeys([self._command(case, "reproduce"), self._command(case, "bisect")]))

    def confirm(self, events: Sequence[WatchedEvent]) -> None:
        """Puts a verdict in each alert, then a culprit in the confirmed ones. They share the time."""
        deadline = time.monotonic() + (self.seconds or 0)
        runnable = []
        for event in (event for event in events if not event.alert.is_silence):
            event.alert.rerun = {
                "verdict": "not-run",
                "reason": "logscan.toml gives no way to run these series.",
            }
            runnable += [(event.alert, case)] if (case := self._runnable(event)) else []
        for n, (alert, case) in enumerate(runnable):
            alert.rerun = self._rerun(case, (deadline - time.monotonic()) / (len(runnable) - n))
        confirmed = [
            (a, case) for a, case in runnable if a.rerun["verdict"] == "confirmed" and self._ends(case)
        ]
        for n, (alert, case) in enumerate(confirmed):
            alert.rerun |= self._search(case, (deadline - time.monotonic()) / (len(confirmed) - n))

    def _rerun(self, case: SeriesCase, seconds: float) -> dict[str, str]:
        if seconds <= 0:
            return {"verdict": "not-run", "reason": "The time limit had run out."}
        key, job = _point_of(case)
        name, ends = f"{series_name(key.model, case.timeline.labelled.label)} {key.metric}", self._ends(case)
        log.info("Re-running %s of job %s", name, job)
        try:
            rerun = self.reproduce(job, like_ci=self.like_ci, yes=self.like_ci, **self._flags(case, seconds))
            if not isinstance(rerun, Rerun):
                raise LogscanError("its name matches several models.")
            verdict, reason = str(rerun.verdict), rerun.reason
            if ends:
                reason = f"Ran {ends['good'][:10]} against {ends['bad'][:10]} in turns. {reason}"
            elif not rerun.baseline and verdict == "not-reproduced":
                verdict = "not-comparable"
                reason = "There was no baseline on this machine. Run `watch` in a clone that has the commits."
        except LogscanError as error:
            # The reason is posted, and an error can hold this machine's paths and the benchmark's output.
            log.warning("could not re-run %s: %s", name, error)
            verdict, reason = "not-run", "It could not be run. The output of `logscan watch` says why."
        return {"verdict": verdict, "reason": masked(f"{name}: {reason}")[:_LONGEST_REASON]}

    def _search(self, case: SeriesCase, seconds: float) -> dict[str, str]:
        try:
            found = self.bisect(
                _point_of(case)[1], repo=self.ws.checkout.folder, **self._flags(case, max(seconds, 0.1))
            )
        except LogscanError as error:
            log.warning("could not bisect %s: %s", case.timeline.key.model, error)
            return {}
        if steps := [step for step in found.result if not step.skipped]:
            worst = max(steps, key=lambda step: abs(step.change.change_pct or 0))
            subject = next(tried.subject for tried in found.tried if tried.name == worst.commit2)
            return {"culprit": worst.commit2, "parent": worst.commit1, "subject": masked(subject or "")[:200]}
        likely = (
            f", likely {'..'.join(name[:10] for name in found.likely_range)}" if found.likely_range else ""
        )
        return {"search": found.verdict + likely}

    def _ends(self, case: SeriesCase) -> dict[str, str]:
        """The commits around the change, if the benchmark is the user's own and the clone here has them."""
        config, (old, new) = self.ws.config, (case.timeline.commits[at] for at in case.possible_runs)
        if self.like_ci or not (config.path and config.definition(case.timeline.key.model) and old and new):
            return {}
        is_ours = all(is_own_commit(config.path.parent, commit) for commit in (old, new))
        return {"good": old, "bad": new} if is_ours and old != new else {}

    def _flags(self, case: SeriesCase, seconds: float) -> dict[str, Any]:
        key = _point_of(case)[0]
        others = [one.key for one in _siblings(case) if one.key.metric == key.metric and one.key != key]
        where = {**self.where, **selection_of(key, others)}
        chosen = {"model": key.model, "metric": key.metric, "where": where, "time_limit": seconds}
        return chosen | self._ends(case) | {"store": self.store, "config": self.config}

    def _runnable(self, event: WatchedEvent) -> SeriesCase | None:
        """The worst series that there is a way to run."""
        kinds: dict[tuple[str, str], SeriesCase] = {}
        for case in event.cases:
            if case.outcome == "standing":
                kinds.setdefault(case.timeline.key.name, case)
        return next((case for case in kinds.values() if is_command(self._command(case, "reproduce"))), None)

    def _command(self, case: SeriesCase, verb: Literal["reproduce", "bisect"]) -> str:
        key, job = _point_of(case)
        return rerun_command(self.ws, key, job, _siblings(case), where=self.where, verb=verb)


def _siblings(case: SeriesCase) -> list[Series]:
    return case.timeline.labelled.siblings


def _point_of(case: SeriesCase) -> tuple[SeriesKey, str]:
    """The first bad run, whose history before it is the healthy one."""
    at = min(case.start, len(case.timeline.jobs) - 1)
    return key_at(case.timeline.series, at), case.timeline.jobs[at]
