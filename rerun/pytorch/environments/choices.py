"""Decides the environment of each side. It installs nothing."""

import zipfile
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace

from packaging.version import InvalidVersion, Version

from ....core.errors import LogscanError
from ....core.records import Job
from .builds import TorchBuild, find_builds
from .cache import EnvironmentCache
from .index import NIGHTLY_INDEX, PACKAGE_INDEX, Indexes
from .like_ci import BuildEnvironment, NoBuildError, NothingKeptError, ci_wheel, nearest_nightlies, verified
from .machine import Machine
from .recipes import FROM_LOGS, Needs, Recipe, libraries_for, logged_versions, name_of
from .results import CommitRange
from .sources import TorchHistory
from .uv import Uv


@dataclass(frozen=True)
class Choice:
    recipes: list[Recipe]
    notes: list[str] = field(default_factory=list)
    commit_range: CommitRange | None = None


def for_builds(builds: Sequence[TorchBuild], needs: Needs, machine: Machine, indexes: Indexes) -> Choice:
    """Every build gets the same libraries: those that one has already, so that it need not be made again."""
    cache, versions = EnvironmentCache(), dict[str, Version]()
    for name in reversed(cache.made_with([build.identity for build in builds])):
        with suppress(InvalidVersion):
            versions |= {
                k: Version(v)
                for k, v in cache.installed(name).items()
                if k in needs.libraries and k != "numpy"
            }
    notes: list[str] = []
    with closing(TorchHistory()) as history:
        recipes = [_recipe(build, needs, versions, machine, indexes, history, notes) for build in builds]
    return Choice(recipes, list(dict.fromkeys(notes)))


def for_jobs(
    jobs: tuple[Job | None, Job],
    named: tuple[str | None, str | None],
    needs: Needs,
    machine: Machine,
    *,
    keep_python: bool,
    unusable: str | None = None,
) -> Choice:
    """The baseline's and the suspect's. `named` are builds that the user chose in place of the jobs' own.

    `unusable` is why CI's wheels failed when they were tried.
    """
    indexes, notes = Indexes(), list[str]()
    wanted = BuildEnvironment.of(jobs[1]).python
    if wanted not in (None, machine.python.name) and not keep_python and not any(named):
        machine = replace(
            machine, python=Uv(EnvironmentCache().wheels).find_python(str(wanted)) or machine.python
        )
    earliest = min((job.time for job in jobs if job and job.time), default=None)
    with closing(TorchHistory(earliest)) as history:
        specs = {side: spec for side, spec in enumerate(named) if spec}
        builds = dict(zip(specs, find_builds(list(specs.values()), machine, indexes), strict=True))
        trusted = {
            side: verified(job, history, notes, "--torch WHEEL" if side else "--baseline torch=WHEEL")
            for side in (1, 0)
            if (job := jobs[side]) and side not in specs
        }
        builds |= _like_jobs(trusted, machine, indexes, history, unusable, notes)
        stated = [logged_versions(job) if job else {} for job in jobs]
        recipes = [
            # A version that only one log states is taken to hold for both.
            _recipe(builds[side], needs, stated[1 - side] | stated[side], machine, indexes, history, notes)
            for side in (0, 1)
        ]
        span = _commit_range(builds, trusted, history) if len(trusted) == 2 else None
    notes += [
        f"The logs do not state the version of {name}, so both sides get the newest."
        for name in needs.libraries
        if name in FROM_LOGS and name not in {"numpy", *stated[0], *stated[1], *map(name_of, needs.packages)}
    ]
    if {builds[0].kind, builds[1].kind} == {"ci", "nightly"}:
        notes.append(
            "One side is CI's build and the other a nightly, so they also differ in how they were compiled."
        )
    if recipes[0].id == recipes[1].id:
        notes.append("Both sides get the same environment, so this run can show only the noise.")
    return Choice(recipes, list(dict.fromkeys(notes)), span)


def _like_jobs(
    jobs: Mapping[int, Job],
    machine: Machine,
    indexes: Indexes,
    history: TorchHistory,
    unusable: str | None,
    notes: list[str],
) -> dict[int, TorchBuild]:
    own = {
        side: f"failed here ({unusable})" if unusable else ci_wheel(job, machine)
        for side, job in jobs.items()
    }
    builds = {side: build for side, build in own.items() if isinstance(build, TorchBuild)}
    reasons = {
        side: f"CI's wheel of job {jobs[side].job_id} {why}"
        for side, why in own.items()
        if side not in builds
    }
    if not reasons:
        return builds
    try:
        nightlies = nearest_nightlies(
            [(jobs[side], side == 1) for side in reasons], machine, indexes, history
        )
    except NothingKeptError as error:
        raise NothingKeptError(
            f"no build like CI's can be had: {'; '.join(reasons.values())}; and {error}."
        ) from None
    notes += [f"{reason}, so a nightly stands in." for reason in reasons.values()]
    return builds | dict(zip(reasons, nightlies, strict=True))


def _commit_range(
    builds: Mapping[int, TorchBuild], jobs: Mapping[int, Job], history: TorchHistory
) -> CommitRange:
    def distance(old: str | None, new: str | None) -> int:
        return (history.position(new) or 0) - (history.position(old) or 0)

    if (between := distance(jobs[0].commit, jobs[1].commit)) < 0:
        raise NoBuildError(
            f"the last usual job, {jobs[0].job_id}, tested a later commit than job {jobs[1].job_id} did. "
            "Name the baseline's build with --baseline torch=VERSION."
        )
    first, last = str(builds[0].commit), str(builds[1].commit)
    return CommitRange(first=first, last=last, commits=distance(first, last), between_jobs=between)


def _recipe(
    build: TorchBuild,
    needs: Needs,
    versions: Mapping[str, Version],
    machine: Machine,
    indexes: Indexes,
    history: TorchHistory,
    notes: list[str],
) -> Recipe:
    packages = libraries_for(build, needs, versions, machine.python, indexes, notes)
    if machine.on_gpu and not _brings_triton(build) and not any("triton" in name_of(p) for p in packages):
        packages += _triton(build, versions.get("triton"), machine, indexes, history, notes)
    from_nightlies = any("+" in text or ".dev" in text for text in packages)
    if needs.torchbench:
        notes.append(
            "TorchBench's install.py is not run, so a model that needs its data or packages will fail."
        )
    return Recipe(
        torch=build,
        python=machine.python,
        packages=tuple(packages),
        index=build.index or (NIGHTLY_INDEX.url() if from_nightlies else None),
        harness=_source_of(build, history) if needs.harness else None,
        torchbench=needs.torchbench,
    )


def _brings_triton(build: TorchBuild) -> bool:
    """Published builds depend on their own. One built from source does not."""
    if build.kind == "wheel" and not build.is_archive:
        with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(build.location) as wheel:
            metadata = b"".join(
                wheel.read(name) for name in wheel.namelist() if name.endswith(".dist-info/METADATA")
            )
            return any(
                line.startswith(b"Requires-Dist") and b"triton" in line for line in metadata.splitlines()
            )
    return bool(build.version) and "git" not in str(build.version) and build.kind != "ci"


def _triton(
    build: TorchBuild,
    logged: Version | None,
    machine: Machine,
    indexes: Indexes,
    history: TorchHistory,
    notes: list[str],
) -> list[str]:
    """The one that the commit pins, else the release of that number or the job's, else the newest."""
    number, pin = history.triton_at(build.commit) if build.commit else ("", "")
    pinned = f"git{pin[:8]}" if pin else logged and logged.local
    for name in ("triton", "pytorch-triton") if pinned else ():
        for wheel in indexes.wheels(NIGHTLY_INDEX.url(), name, machine.python):
            if wheel.version.local == pinned:
                return [f"{name}=={wheel.version}"]
    releases = {
        str(version): version for version in indexes.releases(PACKAGE_INDEX.url(), "triton", machine.python)
    }
    if not releases:
        notes.append("No triton was found, so Inductor cannot compile for the GPU.")
        return []
    chosen = (
        releases.get(number) or releases.get(logged.base_version if logged else "") or max(releases.values())
    )
    if pin or chosen != logged:
        notes.append(
            f"The triton that {build.name} was built for was not found, so the release {chosen} stands in."
        )
    return [f"triton=={chosen}"]


def _source_of(build: TorchBuild, history: TorchHistory) -> str:
    """The harness imports torch's internals, so it must come from the build's own commit."""
    version = Version(build.version or "0")
    if build.is_released:
        return f"refs/tags/v{version.base_version}"
    local = (version.local or "").partition("git")[2]
    found = build.commit or (
        history.nightlies.get(version.dev) if version.dev else local and history.on_main(local)
    )
    if not found:
        raise LogscanError(
            f"the commit of {build.name} is not known. Name a checkout of it with --harness PATH."
        )
    return found
