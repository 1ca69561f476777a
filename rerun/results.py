"""What a planned or a finished re-run holds, and the commands that it suggests next."""

import shlex
from dataclasses import dataclass, fields
from datetime import UTC, datetime, timedelta

from ..analysis.environment import Difference
from ..core.labels import Labels
from ..scrapers.shards import PYTORCH_REPO
from .differences import differences_between
from .plans import Plan
from .pytorch.environments.results import Setup
from .pytorch.profiles import Profile
from .settings import shown_env, shown_value
from .sides import Replicate
from .target import CiPoint
from .trials import BaselineRun, Trial
from .verdicts import ChangeEstimate, Judgement, Verdict

_NIGHTLIES_LAST = timedelta(days=60)


@dataclass(frozen=True)
class NextStep:
    purpose: str
    commands: tuple[str, ...]


def next_steps(trial: Trial, judgement: Judgement, run_id: str) -> list[NextStep]:
    def command(*more: str, verb: str = "reproduce") -> str:
        program, _, target, *flags = trial.command
        # A table's job id may look like a flag.
        words = [*flags, *more, "--", target] if target.startswith("-") else [target, *flags, *more]
        return shlex.join([program, verb, *words])

    same_build = ["--python", trial.suspect.python] if trial.suspect.python else []
    if trial.suspect.plan.harness and "--harness" not in trial.command:  # it came with the environment
        same_build += ["--harness", trial.suspect.plan.harness]
    if trial.baseline or judgement.metric:
        more = judgement.comparison and judgement.comparison.more_replicates
        if not more:
            if trial.point and trial.baseline and trial.baseline.commit and judgement.verdict == "confirmed":
                return [NextStep("To find the commit:", (command(verb="bisect"),))]
            return []
        if trial.out_of_time:
            return [
                NextStep(
                    "The time limit ended it. To settle it, run it again with a longer --time-limit.", ()
                )
            ]
        # A longer run is looked at more often, which widens its interval a little.
        budget = max(round(1.25 * (len(trial.replicates) + more)), trial.budget + 1)
        instead = " in place of --replicates" if trial.fixed else ""
        return [NextStep(f"To settle it, run the same command with --max-replicates {budget}{instead}.", ())]
    steps = [
        NextStep(
            "To judge a change of your own on this machine, make it and use this run as the baseline:",
            (command(*same_build, "--baseline", run_id),),
        )
    ]
    if trial.point and _tests_torch(trial.point, own_command=bool(trial.suspect.plan.command)):
        steps.insert(0, _like_ci(trial.point, command("--like-ci")))
    if trial.command[2] == "-":
        steps.append(NextStep("The log is not stored, so pipe it into that command again.", ()))
    if hidden := [name for name, value in trial.suspect.env.items() if shown_value(name, value) != value]:
        steps.append(NextStep(f"Before you run that, put back the value of {', '.join(hidden)}.", ()))
    return steps


def _tests_torch(point: CiPoint, own_command: bool) -> bool:
    repo = (point.job.repo or "").lower()
    return repo == PYTORCH_REPO or not (repo or own_command)


def _like_ci(point: CiPoint, command: str) -> NextStep:
    purpose = "To judge the job here, compare CI's build of torch with that of the last usual job before it"
    if not point.previous_job:
        return NextStep(f"{purpose}, with --like-ci. The store has no such job: fetch more first.", ())
    if point.time and datetime.now(UTC) - point.time > _NIGHTLIES_LAST:
        purpose += ". If no build that old is kept, this names the nearest releases"
    return NextStep(f"{purpose}:", (command,))


@dataclass(frozen=True, kw_only=True)
class PlannedBaseline:
    plan: Plan
    python: str | None
    env: dict[str, str]
    folder: str | None
    stored_as: str | None
    commit: str | None


@dataclass(frozen=True, kw_only=True)
class RerunPlan(Plan):
    """The suspect's plan, with the baseline and the environments beside it."""

    params: Labels
    python: str | None
    env: dict[str, str]
    folder: str | None
    baseline: PlannedBaseline | None
    side_differences: list[Difference]  # the baseline before, the suspect after
    setup: Setup | None


def plan_of(trial: Trial) -> RerunPlan:
    suspect, baseline, planned = trial.suspect, trial.baseline, None
    if baseline:
        side = baseline.side
        planned = PlannedBaseline(
            plan=side.plan,
            python=side.python,
            env=shown_env(side.env),
            folder=side.folder,
            stored_as=baseline.stored_as,
            commit=baseline.commit,
        )
    return RerunPlan(
        **{field.name: getattr(suspect.plan, field.name) for field in fields(Plan)},
        params=suspect.params,
        python=suspect.python,
        env=shown_env(suspect.env),
        folder=suspect.folder,
        baseline=planned,
        side_differences=differences_between(baseline.side, suspect, [], []) if baseline else [],
        setup=trial.setup,
    )


@dataclass(frozen=True, kw_only=True)
class Rerun:
    id: str | None  # in the store; None if it could not be written
    job_id: str | None
    model: str
    params: Labels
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
