"""Synthetic histories for speed.py: a table of short series, and a large store."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

METRICS = ["speedup", "latency_ms", "compile_time_s", "gpu_peak_mem_gb", "compression_ratio"]
JOBS_AT_ONCE = 1000


def short_series(series, points):
    """Each has 1% noise of its own and 2% that its job shares, and one in twenty steps by 20%."""
    rng = np.random.default_rng(0)
    values = 100 * np.exp(0.01 * rng.normal(size=(points, series)) + 0.02 * rng.normal(size=(points, 1)))
    values[points // 2 :, ::20] *= 1.2
    job = np.repeat(np.arange(points), series)
    days = (datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=n) for n in range(points))
    return pl.DataFrame(
        {
            "time": pl.Series([day.isoformat() for day in days])[job],
            "commit": pl.Series([rng.bytes(20).hex() for _ in range(points)])[job],
            "model": [f"model_{n}" for n in range(series)] * points,
            "latency_ms": values.ravel().round(4),
        }
    )


def large_store(folder, jobs):
    """A job has 200 results and 150 packages: 100 configurations each run 40 of 400 models for 5 metrics.

    The tables are written through the store's own commit and compaction, but with no logs behind them.
    """
    from logscan.core.metrics import METRICS as KNOWN
    from logscan.store.segments import SCHEMAS, Tables
    from logscan.store.workspace import Workspace
    from logscan.store.writer import append

    ws, rng = Workspace(folder), np.random.default_rng(0)
    configs, per_model = 100, len(METRICS)
    packages = json.dumps({f"package-{n}": f"{n % 7}.{n % 13}.{n % 5}" for n in range(149)})[:-1]
    n, slot = pl.col("n"), pl.col("slot")
    when = pl.lit(datetime(2025, 1, 1, tzinfo=UTC)) + pl.duration(minutes=5 * n)

    def complete(frame, table):
        columns = SCHEMAS[table].items()
        return frame.select((pl.col(c) if c in frame else pl.lit(None)).cast(t).alias(c) for c, t in columns)

    for start in range(0, jobs, JOBS_AT_ONCE):
        numbers = pl.DataFrame({"n": range(start, min(start + JOBS_AT_ONCE, jobs))})
        numbers = numbers.with_columns(entry=n.hash(), time=when)
        commit = pl.format("{}{}", (n // configs).hash(1), (n // configs).hash(2))
        of_jobs = numbers.with_columns(
            job_id=n + 30_000_000_000,
            service=pl.lit("github"),
            repo=pl.lit("acme/models"),
            test_config=pl.format("config_{}", n % configs),
            url=pl.format("https://github.com/acme/models/actions/runs/{}/job/{}", n // configs, n),
            run_time=when,
            commit=commit,
            runner=pl.format("runner-{}", n.hash(3) % 8),
            gpu=pl.lit("NVIDIA H100"),
            packages=pl.concat_str(
                pl.lit(packages + ', "torch": "2.9.0+git'), commit.str.head(7), pl.lit('"}')
            ),
            origin=pl.lit("table"),
            digest=pl.format("{}{}", n.hash(4), n.hash(5)),
            receipt=n.hash(6),
            stored_at=when,
            measurements=200,
        )
        rows = numbers.join(pl.DataFrame({"slot": range(200)}), how="cross")
        model = slot // per_model + n % configs % 10 * 40
        metric = (slot % per_model).replace_strict(dict(enumerate(METRICS)))
        # One series in twenty steps by 5% halfway through.
        step = pl.when(n >= jobs // 2, model % 20 == 0).then(1.05).otherwise(1.0)
        rows = rows.with_columns(
            model=pl.format("model_{}", model),
            metric=metric,
            value=((1 + slot) * step * pl.Series(rng.normal(1, 0.01, rows.height))).round(6),
            unit=metric.replace_strict({name: KNOWN[name].unit for name in METRICS}),
            direction=metric.replace_strict({name: KNOWN[name].direction for name in METRICS}),
            **{k: pl.lit(v) for k, v in {"device": "cuda", "mode": "train", "dtype": "amp"}.items()},
            line=4000 + slot,
        ).with_columns(text=pl.format("cuda,{},16,{}", "model", "value"))
        with ws.store.locked():
            tables = Tables(complete(of_jobs, "jobs"), complete(rows, "measurements"))
            append(ws.store, tables, ws.parsers().version)
