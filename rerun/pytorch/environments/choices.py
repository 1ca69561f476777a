"""Chooses the environment of each side, from named builds or from two CI jobs. It installs nothing."""

import platform
import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any, Final

from packaging.version import Version

from ....core.errors import LogscanError
from ....core.records import Job, has_own_id, same_commit
from ....scrapers.client import Client
from ....scrapers.services import GITHUB
from ....scrapers.services.pytorch import ARTIFACT_BUCKET
from ....scrapers.shards import PYTORCH_REPO
from ....scrapers.urls import without_secrets
from .builds import TorchBuild, find_builds, listed_build, nightly_variants
from .cache import EnvironmentCache
from .index import NIGHTLY_INDEX, TORCH_REMOTE, Indexes, probe
from .machine import Machine
from .recipes import FROM_LOGS, Needs, Recipe, RecipeMaker, name_of, versions_of
from .results import CommitRange
from .sources import TorchHistory
from .uv import Uv

# Positions in a pair of jobs or builds.
BASELINE: Final = 0
SUSPECT: Final = 1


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
            side: _verified(job, history, notes, flag)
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
        own = f"failed here ({unusable})" if unusable else _ci_wheel(job, maker.machine)
        if isinstance(own, TorchBuild):
            builds[side] = own
        else:
            reasons.append(f"CI's wheel of job {job.job_id} {own}")
    if lacking := {side: job for side, job in jobs.items() if side not in builds}:
        try:
            builds |= _nearest_nightlies(lacking, maker.machine, maker.indexes, maker.history)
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


class NothingKeptError(LogscanError):
    """Neither CI's wheel nor a nightly near it is still available."""


@dataclass(frozen=True)
class BuildEnvironment:
    """The name that CI gives a build, such as linux-jammy-cuda13.2-py3.11-gcc11-sm80."""

    name: str

    @classmethod
    def of(cls, job: Job) -> "BuildEnvironment":
        name = job.context.get("build_environment", "")
        # It becomes part of a URL.
        return cls(name if re.fullmatch(r"[a-z]\w*(?:[.-]\w+){1,20}", name, re.ASCII) else "")

    def _find(self, pattern: str) -> str | None:
        found = re.search(rf"(?:^|-){pattern}(?:-|$)", self.name)
        return found[1] if found else None

    @property
    def python(self) -> str | None:
        return self._find(r"py(3\.\d+)")

    @property
    def variant(self) -> str:
        """As PyTorch's indexes spell it."""
        cuda = self._find(r"cuda(\d+\.\d)(?:\.\d+)?")
        return f"cu{cuda.replace('.', '')}" if cuda else "cpu"

    def why_unusable(self, machine: Machine, gpu_in_ci: str | None) -> str | None:
        """Why a wheel of this build would not run here."""
        arm = bool(self._find("(aarch64|arm64)"))
        system = {"Linux": "linux", "Darwin": "macos"}.get(platform.system(), "?")
        if not self.name.startswith(system) or arm != (platform.machine() in ("aarch64", "arm64")):
            return f"is for another platform ({self.name})"
        if self.python not in (None, machine.python.name):
            return f"needs Python {self.python} (`uv python install {self.python}` gets it)"
        if not machine.on_gpu:
            return None
        if self.variant == "cpu":
            return "has no CUDA"
        if not machine.supports_cuda(int(self.variant[2:-1])):
            return f"needs a newer driver for CUDA {self.variant[2:-1]}"
        card, built = machine.card, self._find(r"sm(\d{2,3})a?")
        if card and card.capability and built:
            major, minor = divmod(int(built), 10)
            # Machine code runs on later GPUs of the same major version only.
            if card.capability[0] != major or card.capability[1] < minor:
                return "is compiled for architecture {}.{}, and this GPU is {}.{}".format(
                    major, minor, *card.capability
                )
        elif card and card.name != gpu_in_ci:
            return f"is not known to run on {card.name}"
        return None


def _verified(job: Job, history: TorchHistory, notes: list[str], flag: str) -> Job:
    """The job with its full commit hash and its run's id. A commit that is not on main is refused.

    `flag` is the one by which the user can name this side's build instead.
    """
    name_it = f"If you trust it, name its build with {flag}."
    if (job.repo or PYTORCH_REPO).lower() != PYTORCH_REPO:
        raise LogscanError(f"job {job.job_id} ran in {job.repo}, not in {PYTORCH_REPO}. {name_it}")
    run_id, commit = job.run_id, job.commit
    if run := _run_of(job):
        run_id, commit = run["id"], run["commit"]
        if run["repo"].lower() != PYTORCH_REPO:
            raise LogscanError(f"job {job.job_id} ran the code of a fork. {name_it}")
        if job.commit and not same_commit(job.commit, run["commit"]):
            raise LogscanError(f"job {job.job_id}'s log names another commit than GitHub does. {name_it}")
    elif job.context.get("pull_request") or (job.branch or "").startswith(("pull/", "pull-request:")):
        raise LogscanError(f"job {job.job_id} tested a pull request, which may be a fork's. {name_it}")
    elif not job.run_time:  # only a job that a service listed has one
        # A fork's log could name a commit of main and a run of its own, and so choose the wheel.
        run_id = None
        notes.append(
            f"GitHub did not confirm job {job.job_id}'s run, so its own wheel is not trusted. If GitHub's "
            "rate limit is the cause, set GH_TOKEN."
        )
    if not re.fullmatch("[0-9a-fA-F]{7,40}", commit or ""):
        raise LogscanError(f"job {job.job_id} does not say which commit it tested.")
    if not (whole := history.on_main(str(commit))):
        if (time := job.run_time or job.time) and time < history.begins:
            raise NothingKeptError(
                f"job {job.job_id} ran on {time:%Y-%m-%d}. CI keeps its wheels for about two weeks, and the "
                "nightly index for about two months."
            )
        raise LogscanError(
            f"job {job.job_id}'s commit, {str(commit)[:10]}, is not on main at "
            f"{without_secrets(TORCH_REMOTE.get())}, so it may be a fork's. {name_it}"
        )
    return replace(job, commit=whole, run_id=run_id if re.fullmatch("[0-9]{1,19}", run_id or "") else None)


def _run_of(job: Job) -> dict[str, str] | None:
    """What GitHub says of the job's run. A log could say anything."""

    def read(run: Any) -> dict[str, str]:
        # A deleted fork leaves a null.
        repo = (run["head_repository"] or {}).get("full_name", "")
        return {"id": str(int(run["id"])), "commit": str(run["head_sha"]), "repo": str(repo)}

    named = job.job_id and has_own_id(job.job_id) and job.job_id.isdecimal()
    if not (named or (job.run_id or "").isdecimal()):
        return None
    with closing(Client(GITHUB.endpoint())) as client:
        actions = f"/repos/{PYTORCH_REPO}/actions"
        try:
            run_id = (
                client.json(f"{actions}/jobs/{job.job_id}", lambda j: int(j["run_id"]))
                if named
                else job.run_id
            )
            return client.json(f"{actions}/runs/{run_id}", read)
        except LogscanError:
            return None


def _ci_wheel(job: Job, machine: Machine) -> TorchBuild | str:
    """The job's own build, or why it cannot be used."""
    built = BuildEnvironment.of(job)
    if not (built.name and job.run_id):
        return "cannot be found without a run that GitHub confirms, and the job's BUILD_ENVIRONMENT"
    if reason := built.why_unusable(machine, job.gpu):
        return reason
    url = f"{ARTIFACT_BUCKET.url()}/{PYTORCH_REPO}/{job.run_id}/{built.name}/artifacts.zip"
    if not probe(url):
        return "is no longer kept"
    stated, day = job.packages.get("torch", ""), job.run_time or job.time
    return TorchBuild(
        kind="ci",
        version=stated if re.fullmatch(r"\d+\.\d+\.\d+(a\d)?(\+git[0-9a-f]+)?", stated) else None,
        source=url,
        commit=job.commit,
        location=url,
        identity=url,
        variant=built.variant,
        day=int(f"{day:%Y%m%d}") if day else None,
    )


def _nearest_nightlies(
    jobs: Mapping[int, Job], machine: Machine, indexes: Indexes, history: TorchHistory
) -> dict[int, TorchBuild]:
    """For the suspect, the first nightly that has its commit. For the baseline, the last with no later one.

    A date would not do: nightlies are cut from a branch that lags main, at times by days.
    """
    index, problems = NIGHTLY_INDEX.url(), []
    for wheels in nightly_variants(machine, indexes, BuildEnvironment.of(next(iter(jobs.values()))).variant):
        builds = (listed_build(w, index, history.nightlies.get(w.version.dev or 0)) for w in wheels)
        placed = [(at, build) for build in builds if (at := history.position(build.commit)) is not None]
        placed.sort(key=lambda one: one[0])
        found = {}
        for side, job in jobs.items():
            own = history.position(job.commit) or 0
            if side == SUSPECT:
                near = [build for at, build in placed if at >= own][:1]
                problem = f"holds {job.commit:.10} yet: the newest is {wheels[-1].version}"
            else:
                near = [build for at, build in placed if at <= own][-1:]
                problem = f"from before {job.commit:.10} is still listed: the oldest is {wheels[0].version}"
            if not near:
                problems.append(f"no nightly {problem}")
                break
            found[side] = near[0]
        else:
            return found
    nothing = f"{without_secrets(index)} lists no nightly for {machine}"
    raise NothingKeptError(problems[0] if problems else nothing)
