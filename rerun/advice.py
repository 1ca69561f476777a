"""What to run next, as commands to paste. No I/O."""

import shlex
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from ..scrapers.services.pytorch import PYTORCH_REPO
from .settings import shown_value
from .target import CiPoint
from .trials import Trial
from .verdicts import Judgement

_NIGHTLIES_LAST = timedelta(days=60)


@dataclass(frozen=True)
class NextStep:
    purpose: str
    commands: tuple[str, ...]


def next_steps(trial: Trial, judgement: Judgement, run_id: str) -> list[NextStep]:
    def command(*more: str) -> str:
        program, verb, target, *flags = trial.command
        # A table's job id may look like a flag.
        words = [*flags, *more, "--", target] if target.startswith("-") else [target, *flags, *more]
        return shlex.join([program, verb, *words])

    same_build = ["--python", trial.suspect.python] if trial.suspect.python else []
    if trial.suspect.plan.harness and "--harness" not in trial.command:  # it came with the environment
        same_build += ["--harness", trial.suspect.plan.harness]
    if trial.baseline or judgement.metric:
        more = judgement.comparison and judgement.comparison.more_replicates
        if not more:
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
