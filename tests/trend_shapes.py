"""Synthetic series whose right answer is known, for the tests and for benchmarks/trend_error_rates.py."""

import json
from datetime import timedelta

import numpy as np
import polars as pl
from gate_runs import START, commit

from logscan import import_files
from logscan.analysis.fitting import fit_all
from logscan.analysis.flakiness import assess
from logscan.analysis.stats import Subject, describe_all
from logscan.core.metrics import describe_metric
from logscan.core.records import FLAT_ROWS, POINTS, Series
from logscan.core.series_key import SeriesKey


def fit(values, shifts):
    return fit_all([values], [shifts])[0]


def describe(series, command_for, threshold=None):
    return describe_all([Subject(series, assess(series, threshold), threshold, command_for)])[0]


def quiet(rng, n, noise=0.005):
    return 1 + noise * rng.standard_normal(n)


def after(n, at):
    return np.arange(n) >= at


def wandering(rng, n, correlation, noise=0.02):
    weights = correlation ** np.arange(100) * np.sqrt(1 - correlation**2)
    return 1 + noise * np.convolve(rng.standard_normal(n + 99), weights, "valid")


def _either_way(rng, low, high):
    return rng.choice([-1, 1]) * rng.uniform(low, high)


def _stable(rng, n):
    values = quiet(rng, n, rng.uniform(0.001, 0.012))
    values[rng.integers(n, size=rng.integers(3))] *= 0.9
    return values


def _with_noise(shape):
    """A shape in deviations, on noise of 0.3% to 1.5%."""
    return lambda rng, n: 1 + rng.uniform(0.003, 0.015) * (rng.standard_normal(n) + shape(rng, n))


VERDICTS = {
    "stable": _stable,
    "noisy": lambda rng, n: quiet(rng, n, rng.uniform(0.03, 0.1)),
    "bimodal": _with_noise(lambda rng, n: _either_way(rng, 5, 20) * (rng.random(n) < rng.uniform(0.2, 0.5))),
    "stepped": _with_noise(lambda rng, n: _either_way(rng, 3, 20) * after(n, n * rng.uniform(0.15, 0.85))),
    "drifting": _with_noise(lambda rng, n: _either_way(rng, 4, 20) * np.linspace(0, 1, n)),
    "insufficient": lambda rng, n: quiet(rng, rng.integers(1, 10), 0.01),
}


def points_of(values, **columns):
    """One job and one commit an hour. `values` are numbers or statuses; `packages` are dicts."""
    n = len(values)
    data = {
        "job_id": [str(1000 + i) for i in range(n)],
        "status" if isinstance(values[0], str) else "value": list(values),
        "time": [START + timedelta(hours=i) for i in range(n)],
        "commit": [commit(i) for i in range(n)],
        **{name: list(column) for name, column in columns.items()},
    }
    if "packages" in data:
        data["packages"] = [json.dumps(listed) for listed in data["packages"]]
    return pl.DataFrame({name: data.get(name, [None] * n) for name in POINTS}, schema=POINTS, strict=False)


def series_of(values, **columns):
    return Series(SeriesKey("m", "speedup"), "higher", points_of(values, **columns))


def store_points(model, values, metric="speedup", **columns):
    """Imports the points of `points_of`. A column that is not one of theirs holds one value for all."""
    of_points = {name: columns.pop(name) for name in POINTS if name in columns}
    named = {"model": model, "metric": metric, **describe_metric(metric)._asdict()}
    fixed = {name: pl.lit(value, FLAT_ROWS[name]) for name, value in {**named, **columns}.items()}
    points = points_of(values, **of_points).with_columns(**fixed)
    rows = points.match_to_schema(FLAT_ROWS, missing_columns="insert", extra_columns="ignore")
    rows.drop("samples").write_csv("points.csv")
    import_files("points.csv")


def runners(rng, n, count=4):
    return np.array([f"runner-{i}" for i in rng.integers(count, size=n)])


def versions(n, bumped_at):
    """torch is built from each commit, as in PyTorch's CI."""
    return [
        {"torch": f"2.0+git{i}", "triton": "2.1" if i >= bumped_at else "2.0", "numpy": "1"} for i in range(n)
    ]
