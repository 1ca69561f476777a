"""Lists jobs' artifacts, and warns of those that are missing or could not be tied to a job."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from ..core.errors import IncompleteError
from ..core.progress import Progress
from ..core.records import Job
from .artifacts import Artifact
from .client import Client
from .http_errors import RefusedError
from .service import CiApi, CiRun, id_on_service
from .services import SERVICES

_NAMES_SHOWN = 10

log = logging.getLogger(__name__)


def find_artifacts(
    jobs: Sequence[Job], glob: str, cache: Path, progress: Progress
) -> tuple[list[Artifact], str | None]:
    """For jobs known only by their addresses. Also returns why the list is incomplete, if it is."""
    apis: dict[str, CiApi] = {}
    runs: dict[tuple[object, ...], CiRun] = {}
    described: dict[tuple[object, ...], list[Job]] = defaultdict(list)
    problem = None
    with ThreadPoolExecutor(4) as pool, ExitStack() as clients:
        for job in jobs:
            if job.service is None:
                log.warning(f"{job.url} is of no known service, so it has no artifacts.")
                continue
            if job.service not in apis:
                client = clients.enter_context(closing(Client(SERVICES[job.service].endpoint())))
                apis[job.service] = SERVICES[job.service].api(client)
            try:
                run = apis[job.service].run_of(job, cache)
                key: tuple[object, ...] = job.service, job.repo, run.run_id
                # Jobs share their run's listing, unless the service gave a run of only one job.
                if key in runs and id_on_service(job) not in (
                    id_on_service(a.job) for a in runs[key].attempts()
                ):
                    key = *key, job.job_id
                jobs_of_run = (attempt.job for attempt in runs.setdefault(key, run).attempts())
                described[key] += (one for one in jobs_of_run if id_on_service(one) == id_on_service(job))
            except (IncompleteError, RefusedError) as error:
                problem = f"the artifacts of job {job.job_id} could not be listed: {error}"
        found, incomplete = list_artifacts(
            [(runs[key], described[key]) for key in runs], glob, pool, progress
        )
    return found, problem or incomplete


def list_artifacts(
    runs: Sequence[tuple[CiRun, Sequence[Job]]], glob: str, pool: Executor, progress: Progress
) -> tuple[list[Artifact], str | None]:
    """The artifacts of these jobs of these runs, and why the list is incomplete, if it is."""
    found: list[Artifact] = []
    of_other_jobs: list[Artifact] = []
    runs_without: list[tuple[CiRun, Sequence[Job]]] = []
    problem = None
    answers = [pool.submit(run.artifacts, glob, jobs) for run, jobs in runs]
    for done, ((run, jobs), answer) in enumerate(zip(runs, answers, strict=True), 1):
        progress("Listing artifacts", done, len(runs))
        try:
            artifacts = answer.result()
        except (IncompleteError, RefusedError) as error:
            problem = f"the artifacts of run {run.run_id} could not be listed: {error}"
            if isinstance(error, RefusedError) and jobs:
                problem += f". To get access, {SERVICES[jobs[0].service or ''].token_advice}"
            continue
        ids = {job.job_id for job in jobs}
        if wanted := [artifact for artifact in artifacts if artifact.job.job_id in ids or not artifact.tied]:
            found += wanted
        else:
            runs_without.append((run, jobs))
            of_other_jobs += artifacts
    if runs_without:
        other = next(iter(of_other_jobs), None)
        log.warning(
            f"in {len(runs_without):,} of {len(runs):,} runs, such as {runs_without[0][0].run_id}, "
            f"the jobs have no artifact that matches {glob!r}."
            + (
                f" {other.name} is from the job {other.job.name!r}, which was not asked for."
                if other
                else _names_in(*runs_without[0])
            )
        )
    if untied := [artifact for artifact in found if not artifact.tied]:
        log.warning(
            f"could not tell which job uploaded {len(untied):,} of {len(found):,} artifacts, such as "
            f"{untied[0].name} of run {untied[0].job.run_id}. Each is stored as a job of its own. "
            "Put the matrix's values or the job's id in the artifact's name."
        )
    return found, problem and f"{problem.rstrip('.')}. Run the same command again for the rest."


def _names_in(run: CiRun, jobs: Sequence[Job]) -> str:
    try:
        names = list(dict.fromkeys(artifact.name for artifact in run.artifacts("*", jobs)))
    except (IncompleteError, RefusedError):
        return ""
    if not names:
        return " That run has none at all: they may have expired."
    return f" That run has: {', '.join(names[:_NAMES_SHOWN])}{', …' * (len(names) > _NAMES_SHOWN)}."
