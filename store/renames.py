"""Gives a renamed benchmark, metric, param or CI job its old history. What is stored keeps its old name."""

from collections.abc import Mapping

import polars as pl

from ..core.config import Renames
from ..core.labels import Labels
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
    if renames.param and "labels" in frame:
        texts = frame["labels"].unique()
        renamed = pl.Series(
            [_with_new_params(Labels.from_json(text), renames.param).json for text in texts], dtype=pl.String
        )
        frame = frame.with_columns(pl.col("labels").replace(texts, renamed))
    new = [pl.col(name).replace(dict(table)) for name, table in tables.items() if table and name in frame]
    return frame.with_columns(new) if new else frame


def _with_new_params(labels: Labels, renames: Mapping[str, str]) -> Labels:
    for old, new in renames.items():
        name, _, value = old.partition("=")
        if labels.get(name) == value:
            new_name, is_named, new_value = new.partition("=")
            labels = labels.without([name]) | ({new_name: new_value} if is_named else {name: new})
    return labels
