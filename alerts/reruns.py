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
from ..rerun.command_line import is_command, rerun_command, selection_of
from ..rerun.git import checked_out, is_in_history
from ..rerun.results import Rerun
from ..rerun.verdicts import Question, judge_against_ci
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
    reproduce: Callable[..., object]  # the command
    seconds: float | None  # for all re-runs together; None if none is wanted
    like_ci: bool

    def commands(self, event: WatchedEvent) -> list[str]:
        if event.alert.is_silence:
            return []
        case = self._runnable(event) or event.cases[0]
        return list(dict.fromkeys([self._command(case, "reproduce"), self._command(case, "bisect")]))

    def confirm(self, events: Sequence[WatchedEvent]) -> None:
        """Puts a verdict in each event's alert. The events share the time limit equally."""
        deadline = time.monotonic() + (self.seconds or 0)
        runnable = [(event, self._runnable(event)) for event in events if not event.alert.is_silence]
        left = sum(case is not None for _, case in runnable)
        for event, case in runnable:
            verdict, reason = "not-run", "logscan.toml gives no way to run these series."
            if case and (share := (deadline - time.monotonic()) / left) <= 0:
                reason = "The time limit had run out."
            elif case:
                verdict, reason = self._rerun(case, time.monotonic() + share)
                left -= 1
            event.alert.rerun = {"verdict": verdict, "reason": masked(reason)[:_LONGEST_REASON]}

    def _rerun(self, case: SeriesCase, deadline: float) -> tuple[str, str]:
        """The verdict and its reason."""
        key, job = _point_of(case)
        name = f"{series_name(key.model, case.timeline.labelled.label)} {key.metric}"
        log.info("Re-running %s of job %s", name, job)
        try:
            found = None if self.like_ci else self._between_commits(case, deadline)
            verdict, reason = found or _against_ci(self._reproduce(case, deadline), case)
        except LogscanError as error:
            # The reason is posted, and an error can hold this machine's paths and the benchmark's output.
            log.warning("could not re-run %s: %s", name, error)
            verdict, reason = "not-run", "It could not be run. The output of `logscan watch` says why."
        return verdict, f"{name}: {reason}"

    def _between_commits(self, case: SeriesCase, deadline: float) -> tuple[str, str] | None:
        """Runs the user's own benchmark at both ends of the range, if the clone here has them."""
        config, (old, new) = self.ws.config, (case.timeline.commits[at] for at in case.possible_runs)
        if not (config.path and config.definition(case.timeline.key.model) and old and new and old != new):
            return None
        try:
            if not all(is_in_history(config.path.parent, commit) for commit in (old, new)):
                return None
            with checked_out(config.path.parent, old, new) as (before, after):
                rerun = self._reproduce(case, deadline, folder=after, baseline={"folder": before})
        except LogscanError as error:  # it may need a build, or files that git does not hold
            log.warning("could not compare checkouts of %s and %s: %s", old[:10], new[:10], error)
            return None
        how = f"Ran {old[:10]} against {new[:10]} in turns, in fresh checkouts with no build step."
        return rerun.verdict, f"{how} {rerun.reason}"

    def _reproduce(self, case: SeriesCase, deadline: float, **sides: Any) -> Rerun:
        key, job = _point_of(case)
        others = [one.key for one in _siblings(case) if one.key.metric == key.metric and one.key != key]
        rerun = self.reproduce(
            job,
            model=key.model,
            metric=key.metric,
            where={**self.where, **selection_of(key, others)},
            like_ci=self.like_ci,
            yes=self.like_ci,
            time_limit=max(deadline - time.monotonic(), 1),
            store=self.store,
            config=self.config,
            **sides,
        )
        if not isinstance(rerun, Rerun):
            raise LogscanError("its name matches several models.")
        return rerun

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


def _against_ci(rerun: Rerun, case: SeriesCase) -> tuple[str, str]:
    """A command's jobs seldom say what they ran on. If nothing is known to differ, the numbers can tell."""
    unknown = all(one.before is None for one in rerun.differences)
    if rerun.verdict == "not-comparable" and rerun.plan.command and rerun.ci and rerun.metric and unknown:
        question = Question(rerun.metric, case.timeline.series.direction, case.finding.change_pct)
        judged = judge_against_ci(question, rerun.ci, rerun.replicates, unlike=())
        caveat = "Ran the present checkout against CI's numbers. CI's logs do not say what machine it used."
        return judged.verdict, f"{caveat} {judged.reason}"
    return rerun.verdict, rerun.reason


def _siblings(case: SeriesCase) -> list[Series]:
    return case.timeline.labelled.siblings


def _point_of(case: SeriesCase) -> tuple[SeriesKey, str]:
    """The first bad run, whose history before it is the healthy one."""
    at = min(case.start, len(case.timeline.jobs) - 1)
    return key_at(case.timeline.series, at), case.timeline.jobs[at]
