"""Times `logscan fetch --query last-65` against the same requests made one by one.

    python benchmarks/fetch.py [--rounds N] [--jobs-per-run N]

The server is on loopback, and adds 100 ms to each request. The fetch is the whole command, from
start-up to an empty store filled. The baseline only reads the answers, over connections kept open.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from http.client import HTTPConnection
from pathlib import Path

from logscan.fixtures.server import PyTorchCI
from logscan.fixtures.smoke_logs import published_jobs

LOGSCAN = Path(sys.executable).with_name("logscan")


def fetch(ci, folder):
    """Returns the seconds taken, and leaves only this fetch's requests on the servers' records."""
    for server in (ci.api, ci.bucket):
        server.requests.clear()
    command = [LOGSCAN, "fetch", "--query", "last-65", "--store", "store", "--format", "json"]
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=os.environ | ci.environment, capture_output=True)
    seconds = time.perf_counter() - start
    if done.returncode or json.loads(done.stdout)["with_results"] != 65:
        sys.exit(f"the fetch failed: {done.stderr.decode()}")
    return seconds


def one_by_one(ci):
    start = time.perf_counter()
    for server in (ci.api, ci.bucket):
        connection = HTTPConnection(*server.server_address)
        for request in list(server.requests):
            connection.request("GET", request.target, headers=dict(request.headers))
            connection.getresponse().read()
        connection.close()
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--jobs-per-run", type=int, default=65, help="50 fit a page; PyTorch has about 65")
    options = parser.parse_args()
    ratios = []
    with PyTorchCI(published_jobs(), log_size=2_000_000, jobs_per_run=options.jobs_per_run, delay=0.1) as ci:
        for _ in range(options.rounds):
            with tempfile.TemporaryDirectory() as folder:
                cpu_before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
                first = fetch(ci, folder)
                cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu_before
                requests = len(ci.api.requests) + len(ci.bucket.requests)
                serial = one_by_one(ci)
                second = fetch(ci, folder)
            ratios.append(serial / first)
            print(
                f"{requests} requests: fetch {first:.2f} s ({cpu:.2f} s of CPU), one by one {serial:.2f} s; "
                f"again {second:.2f} s, {len(ci.api.requests) + len(ci.bucket.requests)} requests"
            )
    print(f"median: {statistics.median(ratios):.1f} times faster than one by one, on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
