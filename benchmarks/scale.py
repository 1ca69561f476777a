"""Times stats, import and changes on a large synthetic store, with each one's peak memory.

Every job has 200 measurements and 150 packages. In the default shape, 100 test configurations each
run 40 of 400 models for 5 metrics. With --one-config, every job runs the same 200 models, so each
series is as long as the store. The tables are written through the store's own commit and
compaction, but with no logs behind them.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

METRICS = ["speedup", "latency_ms", "compile_time_s", "gpu_peak_mem_gb", "compression_ratio"]
JOBS_AT_ONCE = 1000


def build(folder, jobs, one_config):
    import numpy as np
    import polars as pl

    from logscan.core.metrics import METRICS as KNOWN
    from logscan.store.segments import SCHEMAS, Tables
    from logscan.store.workspace import Workspace
    from logscan.store.writer import append

    ws, rng = Workspace(folder), np.random.default_rng(0)
    configs, per_model = (1, 1) if one_config else (100, len(METRICS))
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


def measure(*args):
    """Wall seconds, CPU seconds and peak megabytes of one command."""
    start = time.perf_counter()
    process = subprocess.Popen([Path(sys.executable).with_name("logscan"), *args], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, args
    cpu = usage.ru_utime + usage.ru_stime
    return time.perf_counter() - start, cpu, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def report(name, runs):
    seconds, cpu, peaks = zip(*runs, strict=True)
    print(
        f"{name:16} median {statistics.median(seconds):6.2f} s, worst {max(seconds):6.2f} s, "
        f"CPU {statistics.median(cpu):6.2f} s, {max(peaks):5.0f} MB"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--one-config", action="store_true")
    parser.add_argument("--build", metavar="DIR", help="only build the store, in this folder")
    options = parser.parse_args()
    if options.build:
        return build(options.build, options.jobs, options.one_config)

    from logscan.fixtures.smoke_logs import published_jobs, smoke_log

    with tempfile.TemporaryDirectory() as folder:
        os.environ["LOGSCAN_STORE"] = store = f"{folder}/store"
        # In a process of its own: a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, *sys.argv, "--build", store], check=True)
        size = sum(path.stat().st_size for path in Path(store).rglob("*.parquet"))
        print(f"{options.jobs:,} jobs, {options.jobs * 200:,} measurements, {size / 1e6:,.0f} MB of tables")
        report("stats MODEL", [measure("stats", f"model_{n}") for n in range(17, 24)])
        imports = []
        for n in range(9):  # enough to include a merge
            log = Path(folder, f"{n + 1}.log")
            log.write_bytes(smoke_log(replace(published_jobs()[n], job_id=n + 1), 2_000_000))
            imports.append(measure("import", log))
        report("import one log", imports)
        report("changes", [measure("changes", "--format", "json")])
    return None


if __name__ == "__main__":
    main()
