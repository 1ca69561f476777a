"""Synthetic logs on disk, and ways to look at a store."""

from pathlib import Path

import polars as pl

from logscan.core.flat_keys import with_flat_keys
from logscan.fixtures.smoke_logs import published_jobs, smoke_log
from logscan.store.workspace import Workspace

JOBS = published_jobs()
PATTERN = """[patterns.load_s]
regex = 'loaded (?P<model>\\w+) in (?P<value>[\\d.]+) s'
unit = "s"
direction = "lower"
"""


def write_logs(jobs, folder="logs"):
    Path(folder).mkdir(exist_ok=True)
    paths = [Path(folder, f"{job.job_id}.log") for job in jobs]
    for job, path in zip(jobs, paths, strict=True):
        path.write_bytes(smoke_log(job))
    return paths


def write(name, text):
    Path(name).write_text(text)
    return name


def pasted(jobs, *, urls=True):
    link = "https://ossci-raw-job-status.s3.amazonaws.com/log/{} " if urls else ""
    return "".join(f"{link.format(job.job_id)}{job.stamp} {job.model} {job.speedup}\n" for job in jobs)


def all_rows(store=None):
    """Every row that commands see, in a fixed order."""
    history = Workspace(store).history()
    if not history.models():
        return []
    return with_flat_keys(pl.concat(history.rows())).sort("job_id", "model", "metric", "line").to_dicts()


def contents(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }
