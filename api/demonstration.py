"""`demo`: the main job on synthetic logs, with nothing of the user's involved."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ..errors import IncompleteError, LogscanError
from ..fixtures.server import PyTorchCI
from ..fixtures.smoke_logs import published_jobs
from ..records import Progress, no_progress
from ..reports.demonstration import Demonstration
from ..rerun.plans import Plan
from .collect import fetch
from .reruns import reproduce
from .stats import stats
from .workspace import PathLike

NOTE = (
    "The logs are synthetic, and come from a server on this machine. Their job ids, times and speedups are "
    "real: the 96 runs of PyTorch's hf_Bert smoke test published in pytorch/pytorch#94088."
)
THRESHOLD = 1.2  # the floor that was chosen from these runs
_SERVICE_VARIABLES = ("GH_", "GITHUB_", "BUILDKITE_", "GITLAB_", "LOGSCAN_")


def demo(*, store: PathLike | None = None, progress: Progress = no_progress) -> Demonstration:
    """Fetches, describes and plans a re-run. `store` names a new folder in which to keep the result.

    While it runs, the process's environment points at the demo's server.
    """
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
    assert isinstance(plan, Plan)
    return Demonstration(NOTE, collected, described, plan, str(kept) if kept else None)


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
