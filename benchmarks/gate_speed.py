"""Measures the CPU time of check, threshold, flaky and changes on many short series.

    python benchmarks/gate_speed.py [--series N] [--points N] [--keep FOLDER]

The series are synthetic: 1% noise of their own and 2% that each job shares, and one in twenty steps by 20%.
Times include start-up, reading the store and printing.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl


def write_tables(folder, series, points):
    rng = np.random.default_rng(0)
    values = 100 * np.exp(
        0.01 * rng.normal(size=(points + 1, series)) + 0.02 * rng.normal(size=(points + 1, 1))
    )
    values[points // 2 :, ::20] *= 1.2
    job = np.repeat(np.arange(points + 1), series)
    rows = pl.DataFrame(
        {
            "job_id": 1000 + job,
            "time": pl.Series(
                [datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=n) for n in range(points + 1)]
            )[job],
            "commit": pl.Series([rng.bytes(20).hex() for _ in range(points + 1)])[job],
            "model": [f"model_{n}" for n in range(series)] * (points + 1),
            "latency_ms": values.ravel().round(4),
        }
    )
    rows[:-series].write_csv(folder / "history.csv")
    rows[-series:].write_csv(folder / "new.csv")


def cpu_seconds(folder, *words):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "logscan", *words, "--store", "store"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode > 1:
        sys.exit(done.stderr)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--series", type=int, default=5000)
    parser.add_argument("--points", type=int, default=30)
    parser.add_argument("--keep", type=Path, help="An empty folder to leave the store in.")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        write_tables(folder, args.series, args.points)
        cpu_seconds(folder, "import", "history.csv")
        for words in (["check", "new.csv"], ["threshold"], ["flaky"], ["changes"]):
            print(f"{words[0]:10} {cpu_seconds(folder, *words):.1f} s", flush=True)


if __name__ == "__main__":
    main()
