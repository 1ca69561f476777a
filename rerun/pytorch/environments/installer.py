"""Gives `reproduce` and `bisect` their environments: chooses them, asks, and makes them."""

import logging
import math
import os
import shlex
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from packaging.version import Version

from ....core.errors import IncompleteError, LogscanError
from ....core.records import Job
from ...checkouts import Builder, BuildError
from ...git import Candidate
from ...gpus import find_card
from ...request import RerunRequest
from ...settings import Settings, combine
from ...sides import Side
from ...trials import Trial
from ..harness import HARNESS_PACKAGES
from .builds import builds_between, find_builds, is_range
from .cache import EnvironmentCache, UnusableBuildError
from .choices import Choice, NothingKeptError, for_builds, for_jobs
from .downloads import downloads_for
from .index import Indexes
from .machine import Machine, interpreter_at
from .recipes import Needs, Recipe, checked_packages, name_of, versions_of
from .results import Download, MadeEnvironment, Setup

log = logging.getLogger(__name__)


@dataclass
class Installer:
    """Makes the environments of one command. They cannot be removed until `stack` closes."""

    sides: Sequence[Side]  # everything that will run in them
    packages: Sequence[str]
    consent: Callable[[Sequence[Download], Sequence[str], Path], None]  # raises if the user gives none
    stack: ExitStack
    planning: bool = False
    deadline: float | None = None

    def __post_init__(self) -> None:
        self.cache, self.indexes = EnvironmentCache(), Indexes()
        plans = [side.plan for side in self.sides]
        fetched = [plan for plan in plans if plan.needs_harness and not plan.harness]
        harness = HARNESS_PACKAGES if any(plan.needs_harness for plan in plans) else ()
        self.needs = Needs(
            libraries=tuple(dict.fromkeys([*(name for plan in plans for name in plan.libraries), *harness])),
            own_code=any(plan.factory or plan.command for plan in plans),
            harness=bool(fetched),
            torchbench=any(plan.suite == "torchbench" for plan in fetched),
            packages=checked_packages([self.packages] if isinstance(self.packages, str) else self.packages),
        )
        for side in () if self.planning else self.sides:
            _refuse_other_torch(side)
        for command in filter(None, (plan.command for plan in plans)):
            text = command if isinstance(command, str) else " ".join(command)
            if not any(word in text for word in ("python", *map(name_of, self.needs.packages))):
                log.warning(
                    "the command `%s` uses the torch that logscan installs only if it runs `python`, or a "
                    "program that --package adds. Any other runs with its own.",
                    text,
                )

    def machine(self, python: str | None, specs: Sequence[str | None]) -> Machine:
        card = next(filter(None, map(find_card, self.sides[:2])), None)
        for_cuda = any(side.plan.device == "cuda" and not side.plan.command for side in self.sides)
        # ROCm's builds call their device cuda too.
        if for_cuda and not (card or self.planning or any("rocm" in (spec or "") for spec in specs)):
            raise LogscanError(
                "no GPU: nvidia-smi finds none, so nothing was downloaded. To run on the CPU, add "
                "--device cpu (and, for a large model, --dtype float32 --batch-size 1 --rounds 3)."
            )
        return Machine(interpreter_at(python), for_cuda or card is not None, card)

    def named(self, specs: Sequence[str], python: str | None) -> Choice:
        """A recipe for each build, where OLDER..NEWER stands for all that lie between."""
        machine = self.machine(python, specs)
        if len(specs) == 1 and is_range(specs[0]):
            first, _, last = specs[0].partition("..")
            builds = builds_between(first, last, machine, self.indexes)
        else:
            builds = find_builds(specs, machine, self.indexes)
        return for_builds(builds, self.needs, machine, self.indexes)

    def downloads(self, recipes: Sequence[Recipe]) -> list[Download]:
        return downloads_for(recipes, self.cache, self.indexes, planning=self.planning)

    def obtain_consent(self, downloads: Sequence[Download], notes: Sequence[str]) -> None:
        if downloads:
            self.consent(downloads, notes, self.cache.root)

    def make(self, recipe: Recipe) -> None:
        self.cache.make(recipe, self.stack, self.deadline)

    def describe(self, recipe: Recipe, job: Job | None = None) -> MadeEnvironment:
        return MadeEnvironment(
            id=recipe.id,
            cached=self.cache.is_ready(recipe.id),
            kind=recipe.torch.kind,
            torch=recipe.torch.version,
            source=recipe.torch.source,
            commit=recipe.torch.commit,
            job_id=job.job_id if job and recipe.torch.commit else None,
            python=recipe.python.name,
            packages=recipe.packages,
            harness=recipe.harness,
            interpreter=str(self.cache.python(recipe.id)),
        )

    def settings_for(self, made: MadeEnvironment | None, side: Side) -> Settings:
        """The settings that make a side run in the environment."""
        if made is None:
            return {}
        fetched = made.harness and side.plan.needs_harness and not side.plan.harness
        return {
            "python": made.interpreter,
            "harness": self.cache.sources(made.id) / "pytorch" if fetched else None,
        }

    def install(
        self, choice: Choice, baseline: MadeEnvironment | None, suspect: MadeEnvironment | None
    ) -> Setup:
        downloads = self.downloads(choice.recipes)
        if not self.planning:
            self.obtain_consent(downloads, choice.notes)
            for recipe in choice.recipes:
                self.make(recipe)
        return Setup(
            baseline=baseline,
            suspect=suspect,
            commit_range=choice.commit_range,
            downloads=downloads,
            notes=choice.notes,
        )


def _refuse_other_torch(side: Side) -> None:
    """A torch on PYTHONPATH would be measured on both sides, and the run would show no change."""
    for entry in filter(None, side.env.get("PYTHONPATH", os.getenv("PYTHONPATH", "")).split(os.pathsep)):
        if Path(side.folder or "", entry, "torch", "__init__.py").exists():
            raise LogscanError(
                f"PYTHONPATH holds {entry}, whose torch would be imported in place of the one that logscan "
                "installs. Take it out of PYTHONPATH."
            )


def set_up(request: RerunRequest, trials: list[Trial], installer: Installer) -> list[Trial]:
    """Makes the environments of `reproduce`, and returns the trials with their sides in them."""
    setup = _like_ci(request, trials, installer) if request.like_ci else _named_builds(request, installer)

    def moved(trial: Trial) -> Trial:
        of_baseline = installer.settings_for(setup.baseline, trial.baseline.side) if trial.baseline else {}
        return request.trial(trial.subject, of_baseline, installer.settings_for(setup.suspect, trial.suspect))

    return [replace(trial if installer.planning else moved(trial), setup=setup) for trial in trials]


def _named_builds(request: RerunRequest, installer: Installer) -> Setup:
    """An interpreter that is named beside `torch` is the Python to make the environment from."""
    suspect, differences = combine(request.settings), request.baseline_settings
    # A baseline that names its own interpreter is run in that, not in the suspect's torch.
    inherited = suspect | ({"torch": None} if "python" in differences else {})
    baseline = inherited | differences if isinstance(request.baseline, dict) else {}
    wanted = [(str(one["torch"]), one.get("python")) for one in (baseline, suspect) if one.get("torch")]
    if any(is_range(spec) for spec, _ in wanted):
        raise LogscanError(
            "a range of builds is for `bisect`. Here, give --torch NEWER --baseline torch=OLDER."
        )
    choice = Choice([])
    for python, group in groupby(wanted, key=lambda one: one[1]):
        more = installer.named([spec for spec, _ in group], str(python) if python else None)
        choice = Choice([*choice.recipes, *more.recipes], [*choice.notes, *more.notes])
    return installer.install(
        choice,
        installer.describe(choice.recipes[0]) if baseline.get("torch") else None,
        installer.describe(choice.recipes[-1]) if suspect.get("torch") else None,
    )


def _like_ci(request: RerunRequest, trials: Sequence[Trial], installer: Installer) -> Setup:
    """For the most suspicious of the trials' points, and the last usual job before it."""
    if "python" in request.baseline_settings:
        raise LogscanError(
            "--like-ci makes the baseline's environment. To choose it, give --baseline torch=VERSION."
        )
    ws, python = request.ws, trials[0].suspect.python
    named = [
        str(one["torch"]) if one.get("torch") else None
        for one in (request.baseline_settings, request.settings)
    ]
    points = [trial.point for trial in trials if trial.point]
    point = max(points, key=lambda one: (one.suspicious, bool(one.previous_job), one.badness), default=None)
    if point is None:
        raise LogscanError(
            "--like-ci needs a job. For a model, give --torch VERSION --baseline torch=VERSION."
        )
    usual = point.previous_job and ws.history().job(f"{point.job.repo or '-'}#{point.previous_job}")
    usual = usual or (point.previous_job and ws.history().job(point.previous_job)) or None
    if not (usual or named[0]):
        raise LogscanError(
            f"the store has no job before {point.job.job_id} at the usual level, to be the baseline. "
            "Get some with `logscan fetch --query last-65`, or name its build with --baseline torch=VERSION."
        )
    machine, jobs = installer.machine(python, named), (usual, point.job)

    def attempt(unusable: str | None) -> Setup:
        choice = for_jobs(jobs, named, installer.needs, machine, keep_python=bool(python), unusable=unusable)
        try:
            return installer.install(choice, *map(installer.describe, choice.recipes, jobs))
        except UnusableBuildError as error:
            if error.recipe.torch.kind != "ci":
                raise
            log.warning("%s", error)
            return attempt(str(error).rstrip("."))

    try:
        return attempt(None)
    except NothingKeptError as error:
        advice = _releases_around(point.job, machine, installer.indexes, shlex.join(trials[0].command))
        raise LogscanError(f"{error}{advice}") from None


def _releases_around(job: Job, machine: Machine, indexes: Indexes, command: str) -> str:
    """A command that compares the releases on either side of the job, if the index has both."""
    with suppress(LogscanError, ValueError):
        if version := versions_of(job.packages, ["torch"]).get("torch"):
            listed = indexes.releases("torch", machine.python)
            upcoming = Version(version.base_version)
            old = max(v for v in listed if v < upcoming)
            new = min(v for v in listed if v >= upcoming)
            builds = f"--torch {new} --baseline torch={old}"
            return f"\nThe releases on either side of it can be compared:\n  {command} {builds}"
    return ""


class TorchBuilds(Builder):
    """Builds of torch as the candidates of a bisection. Each is installed when the search first needs it."""

    def __init__(
        self,
        installer: Installer,
        specs: Sequence[str],
        max_builds: int | None,
        side_in: Callable[[Settings], Side],
    ) -> None:
        self._installer, self._max_builds, self._side_in = installer, max_builds, side_in
        self._choice = installer.named(specs, installer.sides[0].python)
        builds = [recipe.torch for recipe in self._choice.recipes]
        self.candidates = [Candidate(b.source if b.kind == "wheel" else str(b.version)) for b in builds]
        self.ids = [recipe.id for recipe in self._choice.recipes]
        self._installs = 0

    def prepare(self, candidate: Candidate, side: Side) -> Side:
        installer, recipe = self._installer, self._choice.recipes[self.candidates.index(candidate)]
        made = installer.describe(recipe)
        if not made.cached:
            if self._installs == self._max_builds:
                raise IncompleteError(f"The budget of --max-builds {self._max_builds} is spent.")
            if not self._installs:
                installer.obtain_consent(self._downloads(), self._choice.notes)
            self._installs += 1
        try:
            installer.make(recipe)
        except LogscanError as error:
            raise BuildError(str(error)) from None
        return self._side_in(installer.settings_for(made, side))

    def _downloads(self) -> list[Download]:
        """Those of the whole search, so that it asks once. The middle build stands for all between."""
        installer, recipes = self._installer, self._choice.recipes
        found = installer.downloads([recipes[0], recipes[-1]])
        between = [recipe for recipe in recipes[1:-1] if not installer.cache.is_ready(recipe.id)]
        if between and (sample := installer.downloads([between[len(between) // 2]])):
            visits = min(math.ceil(math.log2(len(recipes) - 1)), len(between))
            own = [one.bytes for one in sample if one not in found]
            size = None if None in own else visits * sum(filter(None, own))
            found.insert(
                0,
                Download(f"about {visits} of the {len(recipes) - 2} builds between", sample[0].source, size),
            )
        return found
