"""One re-run: adds replicates until the answer is clear or the budget ends."""

import logging
import math
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, field, replace

from ..analysis.environment import Difference
from ..analysis.gates.paired import rate_of_a_look
from ..core.config import Config
from ..core.errors import IncompleteError
from ..core.metrics import describe_metric
from ..core.progress import Progress
from .command_runs import pick, process_of
from .differences import differences_between, differences_from_ci
from .plans import Plan
from .processes import OutOfTimeError
from .pytorch.environments.results import Setup
from .pytorch.profiles import Profile, profile_sides
from .replicates import measure
from .sides import Replicate, Side, metric_of
from .target import CiPoint, Subject
from .verdicts import (
    DEFAULT_CHANGE_PCT,
    ERROR_RATE,
    FEWEST_REPLICATES,
    Judgement,
    Question,
    is_check,
    judge_accuracy,
    judge_against_ci,
    judge_against_stored,
    judge_sides,
)

log = logging.getLogger(__name__)

DEFAULT_BUDGET = 15
# Enough to show the spread where there is no verdict to wait for.
USUAL_REPLICATES = 5


@dataclass(frozen=True, kw_only=True)
class BaselineRun:
    side: Side
    stored_as: str | None = None  # the id of an earlier re-run, whose replicates these are
    commit: str | None = None  # where the sides are two commits
    replicates: list[Replicate] = field(default_factory=list)


@dataclass(kw_only=True)
class Trial:
    """The re-run of one model. It keeps each replicate, so that a failure or Ctrl-C loses none."""

    subject: Subject
    suspect: Side
    baseline: BaselineRun | None
    as_in_ci: Plan  # the plan without the user's settings
    config: Config
    change_pct: float | None
    budget: int
    fixed: bool  # spend the whole budget, and look once
    models: int = 1  # of a suite, among which the error rate is divided
    deadline: float | None = None  # by the wall clock, which a cluster's workers share
    setup: Setup | None = None
    command: Sequence[str] = ()  # the words that run the suspect's side again
    profiled: bool = False
    replicates: list[Replicate] = field(default_factory=list)
    profile: Profile | None = None

    @property
    def point(self) -> CiPoint | None:
        return self.subject.point

    @property
    def out_of_time(self) -> bool:
        return self.deadline is not None and time.time() > self.deadline

    def take_replicates_of(self, other: "Trial") -> None:
        """One process of a command measures all of its benchmarks, so another's processes serve this one."""
        ours, theirs = (trial._measured_sides() for trial in (self, other))
        if self.replicates or [process_of(s) for s, _ in ours] != [process_of(s) for s, _ in theirs]:
            return
        for turn in zip(*(replicates for _, replicates in theirs), strict=False):
            picked = [pick(one.measurements, side) for one, (side, _) in zip(turn, ours, strict=True)]
            for own, one, (_, replicates) in zip(picked, turn, ours, strict=True):
                replicates.append(
                    replace(own.in_units(self._units()), environment=one.environment, pid=one.pid)
                )

    def _measured_sides(self) -> list[tuple[Side, list[Replicate]]]:
        fresh = self.baseline and not self.baseline.stored_as
        before = [(self.baseline.side, self.baseline.replicates)] if self.baseline and fresh else []
        return [*before, (self.suspect, self.replicates)]

    def run(self, executor: Executor | None, progress: Progress) -> None:
        sides = self._measured_sides()
        timed = [replace(side, deadline=self.deadline) for side, _ in sides]
        try:
            self._measure(timed, [replicates for _, replicates in sides], executor, progress)
        except OutOfTimeError:
            if not self.replicates:
                raise
        if self.profiled:
            try:
                self.profile = profile_sides(timed[-1], timed[0] if timed[1:] else None, executor)
            except IncompleteError as error:  # the timings stand without it
                log.warning("there is no profile: %s", error)

    def _measure(
        self,
        sides: list[Side],
        measured: list[list[Replicate]],
        executor: Executor | None,
        progress: Progress,
    ) -> None:
        first = self.budget if self.fixed else min(self.budget, USUAL_REPLICATES)
        if self.replicates and not self.fixed and self._has_enough(first):
            return
        for target in sorted({first, self.budget}):
            progress("replicates", len(self.replicates), target)
            more = max(target - len(self.replicates), 0)
            with closing(measure(sides, more, executor)) as turns:
                for position, replicate in turns:
                    measured[position].append(replicate.in_units(self._units()))
                    for warning in replicate.warnings:
                        log.warning("%s", warning)
                    if len(measured[0]) == len(measured[-1]):
                        progress("replicates", len(self.replicates), target)
                        if not self.fixed and self._has_enough(first):
                            return

    def _has_enough(self, usual: int) -> bool:
        judgement = self.judge()
        return judgement.final and (judgement.metric is not None or len(self.replicates) >= usual)

    @property
    def metric(self) -> str | None:
        return metric_of(self.suspect.plan, self.replicates)

    @property
    def unit(self) -> str | None:
        return self._units().get(str(self.metric)) or describe_metric(str(self.metric)).unit

    def _units(self) -> Mapping[str, str]:
        """The units that every replicate is converted to: the first replicate's, else the job's."""
        if earlier := [*(self.baseline.replicates if self.baseline else ()), *self.replicates]:
            return earlier[0].units
        row = self.point.measurement if self.point else None
        return {row.metric: row.unit} if row and row.unit else {}

    @property
    def suspects_a_change(self) -> bool:
        return bool(self.change_pct or (self.point and self.point.suspicious))

    def judge(self) -> Judgement:
        if not self.replicates:
            return Judgement("inconclusive", "No replicate of the suspect finished.")
        if self.baseline and self.baseline.stored_as:
            return judge_against_stored(self._question(), self.baseline.replicates, self.replicates)
        if self.baseline:
            return self._unless_unlike_job(
                judge_sides(self._question(), self.baseline.replicates, self.replicates)
            )
        if self.point:
            return judge_against_ci(self._question(), self.point, self.replicates, self._unlike_ci())
        if is_check(self.metric, self.replicates):
            return judge_accuracy(self.replicates)
        return Judgement("not-comparable", "There is no job and no baseline to compare with.", final=True)

    def _unless_unlike_job(self, judgement: Judgement) -> Judgement:
        """A run without some of the job's flags, or on another device, cannot refute the job's change."""
        dropped, plan = self.as_in_ci.not_honoured, self.suspect.plan
        if not plan.command and plan.device == "cpu" != self.as_in_ci.device:
            dropped = (*dropped, f"device ({self.as_in_ci.device})")
        if judgement.verdict == "not-reproduced" and dropped and self.point and self.point.suspicious:
            reason = f"No such change was found, but the job's {', '.join(dropped)} could not be honoured."
            return replace(judgement, verdict="not-comparable", reason=reason)
        return judgement

    def _question(self) -> Question:
        metric = str(self.metric)
        direction = self.replicates[0].direction(metric, self.config)
        looks = 1 if self.fixed else self.budget - FEWEST_REPLICATES + 1
        rate = rate_of_a_look(ERROR_RATE / self.models, looks)
        if self.change_pct or not (self.point and self.point.suspicious):
            return Question(metric, direction, self.change_pct, math.inf, rate)
        # The same fault can cost much less on another machine than it does in CI.
        return Question(metric, direction, self.point.change_pct, DEFAULT_CHANGE_PCT, rate)

    def differences_from_ci(self) -> list[Difference]:
        if not (self.point and self.replicates):
            return []
        return differences_from_ci(self.point, self.as_in_ci, self.suspect.plan, self.replicates[0])

    def differences_between_sides(self) -> list[Difference]:
        if not self.baseline:
            return []
        return differences_between(
            self.baseline.side, self.suspect, self.baseline.replicates, self.replicates
        )

    def _unlike_ci(self) -> Sequence[str]:
        plan = self.as_in_ci
        differing = [d.field for d in self.differences_from_ci() if d.field not in ("driver", "python")]
        assumed = [name for name in ("mode", "dtype", "backend") if plan.sources.get(name) == "assumed"]
        return list(dict.fromkeys([*differing, *assumed, *(["flags"] if plan.not_honoured else [])]))
