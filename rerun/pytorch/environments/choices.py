"""Chooses the environment of each side, from named builds or from two CI jobs. It installs nothing."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

from packaging.version import Version

from ....core.errors import LogscanError
from ....core.records import Job
from .builds import TorchBuild, find_builds
from .cache import EnvironmentCache
from .index import Indexes
from .like_ci import (
    BASELINE,
    SUSPECT,
    BuildEnvironment,
    NothingKeptError,
    ci_wheel,
    nearest_nightlies,
    verified,
)
from .machine import Machine
from .recipes import FROM_LOGS, Needs, Recipe, RecipeMaker, name_of, versions_of
from .results import CommitRange
from .sources import TorchHistory
from .uv import Uv


@dataclass(frozen=True)
class Choice:
    recipes: list[Recipe]
    notes: list[str] = field(default_factory=list)
    commit_range: CommitRange | None = None


def for_builds(builds: Sequence[TorchBuild], needs: Needs, machine: Machine, indexes: Indexes) -> Choice:
    """Every build gets the same libraries: those of a cached environment, so that it can be used again."""
    cache, versions = EnvironmentCache(), dict[str, Version]()
    for name in reversed(cache.made_with([build.identity for build in builds])):
        versions |= versions_of(cache.installed(name), set(needs.libraries) - {"numpy"})
    with closing(TorchHistory()) as history:
        maker = RecipeMaker(needs, machine, indexes, history)
        return Choice([maker.recipe(build, versions) for build in builds], list(dict.fromkeys(maker.notes)))


def for_jobs(
    jobs: tuple[Job | None, Job],
    named: Sequence[str | None],
    needs: Needs,
    machine: Machine,
    *,
    keep_python: bool,
    unusable: str | None = None,
) -> Choice:
    """The environments of the baseline and the suspect. A `named` build replaces a job's own.

    `unusable` is the reason why CI's wheels failed when they were tried.
    """
    wanted = BuildEnvironment.of(jobs[SUSPECT]).python
    if wanted not in (None, machine.python.name) and not keep_python and not any(named):
        python = Uv(EnvironmentCache().wheels).find_python(str(wanted))
        machine = replace(machine, python=python or machine.python)
    earliest = min((job.time for job in jobs if job and job.time), default=None)
    with closing(TorchHistory(earliest)) as history:
        maker = RecipeMaker(needs, machine, Indexes(), history)
        notes, specs = maker.notes, {side: spec for side, spec in enumerate(named) if spec}
        builds = dict(zip(specs, find_builds(list(specs.values()), machine, maker.indexes), strict=True))
        trusted = {
            side: verified(job, history, notes, flag)
            for side, flag in ((SUSPECT, "--torch WHEEL"), (BASELINE, "--baseline torch=WHEEL"))
            if (job := jobs[side]) and side not in specs
        }
        builds |= _like_jobs(trusted, maker, unusable)
        old, new = (versions_of(job.packages, FROM_LOGS) if job else {} for job in jobs)
        # A version that only one log states is taken to hold for both.
        recipes = [maker.recipe(builds[BASELINE], new | old), maker.recipe(builds[SUSPECT], old | new)]
        span = _commit_range(builds, trusted, history) if len(trusted) == 2 else None
    notes += [
        f"The logs do not state the version of {name}, so both sides get the newest."
        for name in needs.libraries
        if name in FROM_LOGS and name not in {"numpy", *old, *new, *map(name_of, needs.packages)}
    ]
    if {build.kind for build in builds.values()} == {"ci", "nightly"}:
        notes.append(
            "One side is CI's build and the other a nightly, so they also differ in how they were compiled."
        )
    if recipes[BASELINE].id == recipes[SUSPECT].id:
        notes.append("Both sides get the same environment, so this run can show only the noise.")
    return Choice(recipes, list(dict.fromkeys(notes)), span)


def _like_jobs(jobs: Mapping[int, Job], maker: RecipeMaker, unusable: str | None) -> dict[int, TorchBuild]:
    """Each job's own wheel, else the nearest nightly."""
    builds, reasons = {}, []
    for side, job in jobs.items():
        own = f"failed here ({unusable})" if unusable else ci_wheel(job, maker.machine)
        if isinstance(own, TorchBuild):
            builds[side] = own
        else:
            reasons.append(f"CI's wheel of job {job.job_id} {own}")
    if lacking := {side: job for side, job in jobs.items() if side not in builds}:
        try:
            builds |= nearest_nightlies(lacking, maker.machine, maker.indexes, maker.history)
        except NothingKeptError as error:
            raise NothingKeptError(
                f"no build like CI's can be had: {'; '.join(reasons)}; and {error}."
            ) from None
        maker.notes += [f"{reason}, so a nightly stands in." for reason in reasons]
    return builds


def _commit_range(
    builds: Mapping[int, TorchBuild], jobs: Mapping[int, Job], history: TorchHistory
) -> CommitRange:
    def distance(old: str | None, new: str | None) -> int:
        return (history.position(new) or 0) - (history.position(old) or 0)

    if (between := distance(jobs[BASELINE].commit, jobs[SUSPECT].commit)) < 0:
        raise LogscanError(
            f"the last usual job, {jobs[BASELINE].job_id}, tested a later commit than job "
            f"{jobs[SUSPECT].job_id} did. Name the baseline's build with --baseline torch=VERSION."
        )
    first, last = str(builds[BASELINE].commit), str(builds[SUSPECT].commit)
    return CommitRange(first=first, last=last, commits=distance(first, last), between_jobs=between)
