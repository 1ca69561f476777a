"""`demo`: PyTorch's smoke test, a serving project and a slow commit, with nothing of the user's."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from ..core.errors import IncompleteError, LogscanError
from ..core.flag import Flag
from ..core.progress import Progress, no_progress
from .declaration import Call, command
from .flags import (
    Format,
    PathLike,
)
from .output import emit, progress_bar

if TYPE_CHECKING:
    from ..reports.demonstration import Demonstration, RerunDemonstration, ServingDemonstration

log = logging.getLogger(__name__)

NOTE = (
    "The logs are synthetic. Their job ids, times and speedups are real: the 96 runs of hf_Bert published in "
    "pytorch/pytorch#94088."
)
THRESHOLD = 1.2  # the floor that was chosen from these runs
_SERVICE_VARIABLES = ("GH_", "GITHUB_", "BUILDKITE_", "GITLAB_", "CI_", "LOGSCAN_")


def _show(call: "Call[Demonstration]", format: Format) -> None:
    from ..reports.demonstration import demo_view

    # Remarks on the synthetic runs would come before the introduction that explains them.
    logging.getLogger("logscan").setLevel(logging.WARNING)
    with progress_bar() as progress:
        result = call(progress=progress)
    emit(demo_view(result), format)


@command(show=_show)
def demo(
    *,
    store: Annotated[PathLike | None, Flag("Keep the demo's store in this new folder.", "DIR")] = None,
    output: Annotated[
        PathLike | None,
        Flag(
            "Where to leave the demo's report.", "FILE", names=("--output", "-o"), default="logscan-demo.html"
        ),
    ] = None,
    progress: Progress = no_progress,
) -> "Demonstration":
    """Try logscan on bundled data.

    It describes 96 published runs of PyTorch's smoke test, finds and gates a regression in made-up serving
    logs, and confirms and bisects a slowdown in a small git repository. It runs offline, and leaves your
    store alone.

    Example:
      logscan demo
      logscan demo --store demo
    """
    from tempfile import TemporaryDirectory

    from ..fixtures.server import PyTorchCI
    from ..fixtures.smoke_logs import published_jobs
    from ..reports.demonstration import Demonstration
    from ..rerun.plans import Plan
    from .fetch import fetch
    from .reproduce import reproduce
    from .stats import stats

    kept = None if store is None else Path(store).expanduser()
    if kept and kept.exists() and (not kept.is_dir() or any(kept.iterdir())):
        raise LogscanError(f"{kept} is in use, and the demo's logs are synthetic. Give --store a new folder.")
    jobs = published_jobs()
    with TemporaryDirectory() as scratch, PyTorchCI(jobs) as ci, _only_services(ci.environment):
        own, config = kept or Path(scratch, "store"), os.devnull
        collected = fetch(query=f"last-{len(jobs)}", store=own, config=config, progress=progress)
        if collected.incomplete or collected.gaps:
            raise IncompleteError(
                f"the demo's fetch failed: {collected.incomplete or collected.gaps[0].reason}"
            )
        described = stats(jobs[0].model, threshold=THRESHOLD, store=own, config=config)
        plan = reproduce(jobs[0].job_id, plan=True, store=own, config=config)
        serving, reruns = _serving(own / "serving", output), _reruns(own / "repository")
    assert isinstance(plan, Plan)
    return Demonstration(NOTE, collected, described, plan, str(kept) if kept else None, serving, reruns)


def _serving(project: Path, output: PathLike | None) -> "ServingDemonstration":
    from ..fixtures.serving_logs import write_project
    from ..reports.demonstration import ServingDemonstration
    from .changes import changes
    from .check import check
    from .import_files import import_files
    from .report import report

    write_project(project)
    store, config, metric = project / "store", os.devnull, "output_throughput"
    imported = import_files(project / "logs", store=store, config=config)
    found = changes(metric=metric, store=store, config=config)
    checked = check(project / "pull-request.log", metric=metric, store=store, config=config)
    try:
        page = None if output is None else str(report(output, store=store, config=config).path.absolute())
    except (LogscanError, OSError) as error:
        log.warning("The demo's report was not written: %s", error)
        page = None
    return ServingDemonstration(imported, metric, found.changes, checked, page)


def _reruns(repo: Path) -> "RerunDemonstration | None":
    from ..fixtures.slow_commit import SLOW_JOB, write_repository
    from ..reports.demonstration import RerunDemonstration
    from ..rerun.results import Rerun
    from .bisect import bisect
    from .import_files import import_files
    from .reproduce import reproduce

    try:
        write_repository(repo)
    except LogscanError as error:
        log.warning("The demo's re-runs are left out: %s", error)
        return None
    store, config = repo / "store", repo / "logscan.toml"
    import_files(repo / "logs", store=store, config=config)
    reproduced = reproduce(SLOW_JOB, store=store, config=config)
    assert isinstance(reproduced, Rerun)
    return RerunDemonstration(reproduced, bisect(SLOW_JOB, repo=repo, store=store, config=config))


@contextmanager
def _only_services(settings: Mapping[str, str]) -> Iterator[None]:
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(_SERVICE_VARIABLES)}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(hidden)
