"""Times `report` on 2,000 synthetic series of 500 points, then times the page in headless Chromium.

500 jobs each run 400 models for 5 metrics, on 8 runners. Every point has a source line, and one model in
twenty steps by 5% halfway. Writing includes start-up, reading the store and all analysis.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl
from playwright.sync_api import sync_playwright
from scale import METRICS, measure

JOBS = 500


def table(models):
    job, model = pl.col("job"), pl.col("n")
    rows = pl.DataFrame({"job": range(JOBS)}).join(pl.DataFrame({"n": range(models)}), how="cross")
    rows = rows.join(pl.DataFrame({"metric": METRICS}), how="cross")
    noise = pl.Series(np.random.default_rng(0).normal(1, 0.01, rows.height))
    step = pl.when(job >= JOBS // 2, model % 20 == 0).then(1.05).otherwise(1.0)
    return rows.select(
        "metric",
        model=pl.format("model_{}", model),
        value=((1 + model) * step * noise).round_sig_figs(6),
        time=pl.lit(datetime(2025, 1, 1, tzinfo=UTC)) + pl.duration(hours=4 * job),
        job_id=(job + 30_000_000_000).cast(pl.String),
        commit=pl.format("{}{}", job.hash(1), job.hash(2)),
        url=pl.format("https://github.com/acme/models/actions/runs/{}/job/{}", job, job + 30_000_000_000),
        runner=pl.format("runner-{}", job.hash(3) % 8),
    )


def time_page(path, model):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(offline=True)
        steps = [
            ("open the page", lambda: page.goto(path.as_uri()), "tbody tr"),
            ("search", lambda: page.fill("input", f"{model} speedup"), "tbody tr:only-child"),
            ("open a series", lambda: page.keyboard.press("Enter"), "#point pre"),
        ]
        for name, act, result in steps:
            start = time.perf_counter()
            act()
            page.wait_for_selector(result)
            print(f"{name:14} {time.perf_counter() - start:6.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=400)
    models = parser.parse_args().models
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LOGSCAN_STORE"] = f"{folder}/store"
        source, path = Path(folder, "history.csv"), Path(folder, "report.html")
        table(models).write_csv(source)
        subprocess.run([Path(sys.executable).with_name("logscan"), "import", source], check=True)
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        seconds, _ = measure("report", "-o", path)
        cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        print(f"{'write':14} {seconds:6.2f} s ({cpu:.2f} s of CPU), {path.stat().st_size / 1e6:.1f} MB")
        time_page(path, f"model_{models - 1}")


if __name__ == "__main__":
    main()
