"""Gives a renamed benchmark, metric or CI job its old history. What is stored keeps its old name."""

import polars as pl

from ..core.config import Renames
from ..scrapers.shards import PYTORCH_REPO, config_of


def with_new_names(frame: pl.DataFrame, renames: Renames) -> pl.DataFrame:
    """Renames whichever of a measurement's or a job's columns the frame has."""
    configs = {
        config_of(old, repo): config_of(new, repo)
        for old, new in renames.job_name.items()
        for repo in (PYTORCH_REPO, None)
    }
    tables = {
        "model": renames.model,
        "metric": renames.metric,
        "name": renames.job_name,
        "test_config": configs,
    }
    new = [pl.col(name).replace(dict(table)) for name, table in tables.items() if table and name in frame]
    return frame.with_columns(new) if new else frame
