"""What a planned or a finished re-run holds."""

from dataclasses import dataclass, fields

from ..analysis.environment import Difference
from ..core.params import Params
from .advice import NextStep
from .differences import differences_between
from .environments.results import Setup
from .plans import Plan
from .profiles import Profile
from .run_config import Replicate, Side
from .sequential_test import ChangeEstimate, Verdict
from .settings import shown_env
from .target import CiPoint
from .trials import BaselineRun


@dataclass(frozen=True, kw_only=True)
class PlannedBaseline:
    plan: Plan
    python: str | None
    env: dict[str, str]
    folder: str | None
    stored_as: str | None


@dataclass(frozen=True, kw_only=True)
class RerunPlan(Plan):
    """The suspect's plan, with the baseline and the environments beside it."""

    params: Params
    python: str | None
    env: dict[str, str]
    folder: str | None
    baseline: PlannedBaseline | None
    side_differences: list[Difference]  # the baseline before, the suspect after
    setup: Setup | None


def plan_of(suspect: Side, baseline: BaselineRun | None, setup: Setup | None) -> RerunPlan:
    planned = None
    if baseline:
        side = baseline.side
        planned = PlannedBaseline(
            plan=side.plan,
            python=side.python,
            env=shown_env(side.env),
            folder=side.folder,
            stored_as=baseline.stored_as,
        )
    return RerunPlan(
        **{field.name: getattr(suspect.plan, field.name) for field in fields(Plan)},
        params=suspect.params,
        python=suspect.python,
        env=shown_env(suspect.env),
        folder=suspect.folder,
        baseline=planned,
        side_differences=differences_between(baseline.side, suspect, [], []) if baseline else [],
        setup=setup,
    )


@dataclass(frozen=True, kw_only=True)
class Rerun:
    id: str | None  # in the store; None if it could not be written
    job_id: str | None
    model: str
    params: Params
    metric: str | None
    unit: str | None
    verdict: Verdict
    headline: str  # the verdict; for an A/B run with no suspected change, what it measured
    reason: str
    kind: str | None  # regression, improvement or change, where one is clear
    judged_metric: str | None
    comparison: ChangeEstimate | None
    device_name: str | None
    ci: CiPoint | None
    plan: Plan
    python: str | None
    env: dict[str, str]  # with any secret hidden
    folder: str | None
    setup: Setup | None  # the environments that were made for it
    differences: list[Difference]  # CI's job before, this run after
    replicates: list[Replicate]
    baseline: BaselineRun | None
    side_differences: list[Difference]  # the baseline before, the suspect after
    profile: Profile | None
    stopped: str | None  # why it ended early
    next_steps: list[NextStep]
