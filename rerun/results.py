"""What a finished re-run holds."""

from dataclasses import dataclass

from ..analysis.environment import Difference
from .advice import Step
from .intervals import Comparison, Verdict
from .plans import Plan
from .run_config import Replicate
from .target import CiPoint
from .trials import Baseline


@dataclass(frozen=True, kw_only=True)
class Rerun:
    id: str | None  # in the store; None if it could not be written
    job_id: str | None
    model: str
    metric: str | None
    verdict: Verdict
    reason: str
    kind: str | None  # regression, improvement or change, where one is clear
    judged_metric: str | None
    comparison: Comparison | None
    device_name: str | None
    ci: CiPoint | None
    plan: Plan
    python: str | None
    differences: list[Difference]  # CI's job before, this run after
    replicates: list[Replicate]
    baseline: Baseline | None
    side_differences: list[Difference]  # the baseline before, the suspect after
    stopped: str | None  # why it ended early
    next_steps: list[Step]
