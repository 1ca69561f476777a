"""Times `report` on synthetic series, then times its page in headless Chromium.

Each job runs every model for 5 metrics, on one of 8 runners. Every point has a source line, and one model in
twenty steps by 5% halfway. Writing includes start-up, reading the store and all analysis. The page's steps
are timed up to the frame after the one that shows their result, and their CPU is that of the page's process.
"""

import argparse
import os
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
from synthetic_histories import METRICS
from timing import logscan, timed

# Models and jobs: 5,000 series of 30 points, and 2,000 of 500.
SHAPES = {"wide": (1000, 30), "long": (400, 500)}
PAINTED = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def table(models, jobs):
    job, model = pl.col("job"), pl.col("n")
    rows = pl.DataFrame({"job": range(jobs)}).join(pl.DataFrame({"n": range(models)}), how="cross")
    rows = rows.join(pl.DataFrame({"metric": METRICS}), how="cross")
    noise = pl.Series(np.random.default_rng(0).normal(1, 0.01, rows.height))
    step = pl.when(job >= jobs // 2, model % 20 == 0).then(1.05).otherwise(1.0)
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


def show(name, seconds, cpu):
    print(f"  {name:20} {seconds:6.2f} s ({cpu:.2f} s of CPU)")


def time_page(path, model):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(offline=True)
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def cpu():
            metrics = session.send("Performance.getMetrics")["metrics"]
            return next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime")

        start, before = time.perf_counter(), cpu()
        page.goto(path.as_uri())
        page.wait_for_selector("footer")
        page.evaluate(PAINTED)
        show("open the page", time.perf_counter() - start, cpu() - before)
        event, series = page.evaluate("[report.events[0].id, report.series.at(-1).id]")
        steps = {
            "search a letter": "q=m",
            "search a name": f"q={model}+speedup",
            "filter by metric": "where=metric=speedup",
            "filter by runner": "where=runner=runner-3",
            "narrow the dates": "from=2025-01-03",
            "open an event": f"view=together&event={event}",
            "heat map": "view=heatmap",
            "compare": "view=compare",
            "open a series": f"series={series}",
        }
        script = f"""async (hash) => {{
            const start = performance.now();
            await go(hash);
            await {PAINTED};
            return (performance.now() - start) / 1000;
        }}"""
        for name, address in steps.items():
            before = cpu()
            show(name, page.evaluate(script, f"#{address}"), cpu() - before)


def time_shape(models, jobs, folder):
    os.environ["LOGSCAN_STORE"] = f"{folder}/store"
    source, path = Path(folder, "history.csv"), Path(folder, "report.html")
    table(models, jobs).write_csv(source)
    subprocess.run([Path(sys.executable).with_name("logscan"), "import", source], check=True)
    seconds, cpu, _ = timed(logscan("report", output=path))
    print(f"{models * len(METRICS):,} series of {jobs} points: {path.stat().st_size / 1e6:.1f} MB")
    show("write", seconds, cpu)
    time_page(path, f"model_{models - 1}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=SHAPES, help="Default: both.")
    chosen = parser.parse_args().shape
    for shape in [chosen] if chosen else SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            time_shape(*SHAPES[shape], folder)


if __name__ == "__main__":
    main()
