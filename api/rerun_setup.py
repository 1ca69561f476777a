"""Gives `reproduce` and `bisect` their environments: chooses them, asks, and makes them."""

import logging
import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.version import Version

from ..core.errors import IncompleteError, LogscanError
from ..core.records import Job
from ..reports.environments import consent_text
from ..rerun.bisection.builds import BuildError
from ..rerun.bisection.git import Candidate
from ..rerun.gpus import find_card
from ..rerun.pytorch.environments.builds import builds_between, find_builds
from ..rerun.pytorch.environments.cache import EnvironmentCache
from ..rerun.pytorch.environments.choices import Choice, for_builds, for_jobs
from ..rerun.pytorch.environments.downloads import downloads_for
from ..rerun.pytorch.environments.index import PACKAGE_INDEX, Indexes
from ..rerun.pytorch.environments.install import UnusableBuildError, make
from ..rerun.pytorch.environments.like_ci import NothingKeptError
from ..rerun.pytorch.environments.machine import Machine, interpreter_at
from ..rerun.pytorch.environments.recipes import Needs, Recipe, checked_packages, logged_torch, name_of
from ..rerun.pytorch.environments.results import Download, MadeEnvironment, Setup
from ..rerun.pytorch.environments.specs import is_range
from ..rerun.pytorch.harness import HARNESS_PACKAGES
from ..rerun.settings import Settings
from ..rerun.sides import Side
from ..rerun.target import CiPoint
from .workspace import Workspace

log = logging.getLogger(__name__)


@dataclass(kw_only=True)
class Installer:
    """For one call. The environments that it makes cannot be removed until `stack` closes."""

    sides: Sequence[Side]  # everything that will run in them
    packages: Sequence[str]
    yes: bool
    ask: Callable[[str], bool] | None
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
            packages=checked_packages(self.packages),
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
        if not downloads:
            return
        listing = consent_text(downloads, notes, self.cache.root)
        if self.yes:
            log.info("%s", listing)
        elif self.ask is None:
            raise LogscanError(
                f"nothing is downloaded without your consent. To give it, add --yes.\n{listing}"
            )
        elif not self.ask(listing):
            raise LogscanError("nothing was downloaded.")

    def make(self, recipe: Recipe) -> None:
        make(recipe, self.cache, self.stack, self.deadline)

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
        """What moves a side into the environment."""
        if made is None:
            return {}
        fetched = made.harness and side.plan.needs_harness and not side.plan.harness
        return {
            "python": made.interpreter,
            "harness": self.cache.sources(made.id) / "pytorch" if fetched else None,
        }

    def set_up(
        self, choice: Choice, wanted: Sequence[bool], jobs: Sequence[Job | None] = (None, None)
    ) -> Setup:
        """`wanted` says which of the baseline and the suspect the recipes are for."""
        recipes = iter(choice.recipes)
        baseline, suspect = (
            self.describe(next(recipes), job) if has else None for has, job in zip(wanted, jobs, strict=True)
        )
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
    """It would be measured on both sides, which would read as no change."""
    for entry in filter(None, side.env.get("PYTHONPATH", os.getenv("PYTHONPATH", "")).split(os.pathsep)):
        if Path(side.folder or "", entry, "torch", "__init__.py").exists():
            raise LogscanError(
                f"PYTHONPATH holds {entry}, whose torch would be imported in place of the one that logscan "
                "installs. Take it out of PYTHONPATH."
            )


def set_up_named(
    installer: Installer, baseline: Mapping[str, Any] | None, suspect: Mapping[str, Any]
) -> Setup:
    """Each side's settings. An interpreter that is named beside `torch` is the Python to make it from."""
    sides = [side for side in (baseline, suspect) if side and side.get("torch")]
    specs, pythons = (
        [str(side[name]) if side.get(name) else "" for side in sides] for name in ("torch", "python")
    )
    if any(map(is_range, specs)):
        raise LogscanError(
            "a range of builds is for `bisect`. Here, give --torch NEWER --baseline torch=OLDER."
        )
    if len(set(pythons)) == 1:
        choice = installer.named(specs, pythons[0] or None)
    else:
        old, new = (
            installer.named([spec], python or None) for spec, python in zip(specs, pythons, strict=True)
        )
        choice = Choice([*old.recipes, *new.recipes], [*old.notes, *new.notes])
    return installer.set_up(choice, [bool(side and side.get("torch")) for side in (baseline, suspect)])


def set_up_like_ci(
    ws: Workspace,
    installer: Installer,
    point: CiPoint | None,
    named: tuple[str | None, str | None],
    python: str | None,
    command: str,
) -> Setup:
    """`named` are the builds that the user chose for the baseline and the suspect. `command` lacks any."""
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
            return installer.set_up(choice, (True, True), jobs)
        except UnusableBuildError as error:
            if error.recipe.torch.kind != "ci":
                raise
            log.warning("%s", error)
            return attempt(str(error).rstrip("."))

    try:
        return attempt(None)
    except NothingKeptError as error:
        raise LogscanError(
            f"{error}{_releases_around(point.job, machine, installer.indexes, command)}"
        ) from None


def _releases_around(job: Job, machine: Machine, indexes: Indexes, command: str) -> str:
    """A command that compares the releases on either side of the job, if the index has both."""
    with suppress(LogscanError, ValueError):
        if version := logged_torch(job):
            listed = indexes.releases(PACKAGE_INDEX.url(), "torch", machine.python)
            upcoming = Version(version.base_version)
            old = max(v for v in listed if v < upcoming)
            new = min(v for v in listed if v >= upcoming)
            builds = f"--torch {new} --baseline torch={old}"
            return f"\nThe releases on either side of it can be compared:\n  {command} {builds}"
    return ""


class TorchBuilds:
    interleaves = True
    ready = None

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
        """For the whole search, so that it asks once. One build between the ends gives the others' size."""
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
