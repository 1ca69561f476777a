"""What to run next, as commands to paste. No I/O."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from .settings import shown_value
from .trials import Trial
from .verdicts import Judgement

_TORCH_SOURCE = "git+https://github.com/pytorch/pytorch"


@dataclass(frozen=True)
class Step:
    purpose: str
    commands: tuple[str, ...]


def next_steps(trial: Trial, judgement: Judgement, run_id: str, words: Sequence[str]) -> list[Step]:
    """`words` is the command that repeats the suspect's side, with no baseline and no interpreter."""

    def command(*more: str) -> str:
        return shlex.join([*words, *more])

    python = ["--python", trial.suspect.python] if trial.suspect.python else []
    if trial.baseline or judgement.metric:
        more = judgement.comparison and judgement.comparison.more_replicates
        if not more:
            return []
        # A longer run is looked at more often, which widens its interval a little.
        budget = max(round(1.25 * (len(trial.replicates) + more)), trial.budget + 1)
        instead = " in place of --replicates" if trial.fixed else ""
        return [Step(f"To settle it, run the same command with --max-replicates {budget}{instead}.", ())]
    steps = [
        Step(
            "To judge a change of your own on this machine, make it and use this run as the baseline:",
            (command(*python, "--baseline", run_id),),
        )
    ]
    if trial.point and not trial.suspect.plan.command:
        purpose, installs = _bracket(trial)
        compare = command("--python", "after/bin/python", "--baseline", "python=before/bin/python")
        steps.insert(0, Step(purpose, (*installs, compare)))
    if hidden := [name for name, value in trial.suspect.env.items() if shown_value(name, value) != value]:
        steps.append(Step(f"Before you run that, put back the value of {', '.join(hidden)}.", ()))
    return steps


def _bracket(trial: Trial) -> tuple[str, list[str]]:
    """The torch builds on either side of the job, and how to install them where they are known."""
    point, plan = trial.point, trial.suspect.plan
    assert point is not None
    job = point.job
    purpose = "To judge the job here, compare a torch build from before it with one from after it."
    if point.time:
        # A nightly is cut early in its day, so only the next day's is sure to hold a commit.
        since = point.previous_time or point.time
        days = since - timedelta(days=1), point.time + timedelta(days=1)
        nightlies = " and ".join(_nightly(job.packages.get("torch", ""), day) for day in days)
        purpose += f" The nightlies {nightlies} should bracket it."
    commits = {"before": point.previous_commit, "after": job.commit}
    if job.repo not in (None, "pytorch/pytorch") or not all(
        re.fullmatch(r"[0-9a-f]{7,40}", commit or "") for commit in commits.values()
    ):
        return f"{purpose} With those in the environments before/ and after/:", []
    library = plan.library
    version = job.packages.get(library or "", "")
    extra = [library + (f"=={version}" if re.fullmatch(r"[\d.]+", version) else "")] if library else []
    installs = [
        f"python -m venv {name} && "
        + shlex.join([f"{name}/bin/pip", "install", f"{_TORCH_SOURCE}@{commit}", *extra])
        for name, commit in commits.items()
    ]
    return f"{purpose} Closer still, build the last usual job's commit and this job's:", installs


def _nightly(torch_version: str, day: datetime) -> str:
    release = re.match(r"\d+\.\d+\.\d+", torch_version)
    return f"torch=={release[0]}.dev{day:%Y%m%d}" if release else f"of {day:%Y-%m-%d}"
