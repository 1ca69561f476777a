"""Times a fetch of synthetic logs on this machine's threads and through a Dask cluster on loopback."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from logscan.fixtures.server import PyTorchCI
from logscan.fixtures.smoke_logs import published_jobs

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from dask_cluster import dask_cluster

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--logs", type=int, default=1000)
parser.add_argument("--size", type=int, default=400_000, help="bytes in each log")
parser.add_argument("--delay", type=float, default=0.1, help="seconds added to each request")
options = parser.parse_args()

published = published_jobs()
jobs = [replace(published[n % len(published)], job_id=20_000_000_000 + n) for n in range(options.logs)]
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
with (
    PyTorchCI(jobs, log_size=options.size, jobs_per_run=1, delay=options.delay) as ci,
    dask_cluster(2, "--nthreads", "8") as (address, _),
):
    for name, flags in (("16 local threads", []), ("2 workers of 8 threads", ["--scheduler", address])):
        with tempfile.TemporaryDirectory() as store:
            command = ["logscan", "fetch", *(str(job.job_id) for job in jobs), "--store", store, *flags]
            start = time.perf_counter()
            subprocess.run(command, env=os.environ | ci.environment, check=True, stdout=subprocess.DEVNULL)
            print(f"{name:24} {time.perf_counter() - start:.1f} s")
