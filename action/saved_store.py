"""The job's store on its branch, which must not tell where the runner keeps its files."""

import os
from collections.abc import Callable
from datetime import UTC, datetime

from ..core.config import TAKE, load_config
from ..core.times import iso
from ..store.manifest import load_patterns, save_patterns
from ..store.paths import StorePaths
from .job import Job, variable


def restore_store(job: Job) -> None:
    job.branch().restore(job.store)
    _move_configs(job, os.path.realpath)


def record_runs(job: Job) -> int:
    """Imports the runs from their own folder, since a receipt keeps a file's path as it was given."""
    now, config = iso(datetime.now(UTC)), load_config().path
    flags = ["--commit", variable("GITHUB_SHA"), "--branch", variable("GITHUB_REF"), "--time", now]
    flags += [*job.label_flags, *(["--config", str(config)] if config else [])]
    return job.logscan(
        "import", *(os.path.relpath(run, job.state) for run in job.runs), *flags, cwd=job.state
    )


def save_store(job: Job) -> None:
    _move_configs(job, os.path.relpath)
    job.branch().save(job.store, f"Add the results of run {variable('GITHUB_RUN_ID')}")


def _move_configs(job: Job, moved: Callable[[str], str]) -> None:
    """A remembered pattern names its logscan.toml. On the branch, that path is relative to the checkout."""
    path = StorePaths(job.store).patterns
    if saved := load_patterns(path):
        of_files = {name: one for name, one in saved.items() if one.config != TAKE}
        save_patterns(
            path, {**saved, **{n: one._replace(config=moved(one.config)) for n, one in of_files.items()}}
        )
