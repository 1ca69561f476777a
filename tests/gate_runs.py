"""Synthetic histories and logs for the tests of threshold, check and compare."""

import csv
import hashlib
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from logscan import import_files
from logscan.core.records import POINTS, Series
from logscan.core.series_key import SeriesKey

START = datetime(2024, 1, 1, tzinfo=UTC)


def noisy(runs, level=1.2, noise=0.005, seed=0):
    return (level * (1 + noise * np.random.default_rng(seed).normal(size=runs))).round(5).tolist()


def commit(job):
    return hashlib.sha1(str(job).encode()).hexdigest()


def store_history(models, *, first=0, step=1, metric="speedup", **columns):
    """Imports one job a day, numbered from 1000 + `first`. None is an absence, and text a status."""
    rows = [
        {
            "job_id": 1000 + day,
            "time": (START + timedelta(days=day)).isoformat(),
            "commit": commit(1000 + day),
            "model": model,
            "metric": metric,
            "status": value if isinstance(value, str) else None,
            "value": None if isinstance(value, str) else value,
            **columns,
        }
        for model, values in models.items()
        for n, value in enumerate(values)
        if value is not None
        for day in [first + n * step]
    ]
    with open("history.csv", "w", newline="") as file:
        table = csv.DictWriter(file, rows[0])
        table.writeheader()
        table.writerows(rows)
    import_files("history.csv")


def harness_log(models, name="new.log", flags=None):
    """A log of the dynamo harness, with a speedup or a status for each model."""
    lines = [f"+ python benchmarks/dynamo/torchbench.py --performance {flags}"] if flags else []
    for model, result in models.items():
        lines.append(f"cuda train {model:34} {result if isinstance(result, str) else f'{result:.3f}x'}")
    Path(name).write_text("\n".join(lines) + "\n")
    return name


def series(values, direction="higher", model="model", unit=None, first_job=0):
    ids = [str(first_job + n) for n in range(len(values))]
    points = pl.DataFrame({"job_id": ids, "value": np.asarray(values, dtype=float)})
    key = SeriesKey(model, "metric", unit)
    return Series(key, direction, points.match_to_schema(POINTS, missing_columns="insert"))


def decide(section, **keys):
    entry = "".join(f'{key} = "{value}"\n' for key, value in {"reason": "as agreed", **keys}.items())
    Path("logscan.toml").write_text(f"[[{section}]]\n{entry}")
