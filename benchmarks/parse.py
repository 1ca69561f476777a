"""Times `logscan import`, `rg -z` and bare inflation on the same gzip logs, taking turns.

With no arguments, the logs are generated. Given real logs, it makes distinct copies of them.
"""

import argparse
import gzip
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from logscan.fixtures.smoke_logs import published_jobs, smoke_log

LOGSCAN = Path(sys.executable).with_name("logscan")
INFLATE = """
import os, pathlib, sys
from concurrent.futures import ThreadPoolExecutor
from isal import igzip
with ThreadPoolExecutor(os.cpu_count()) as pool:
    sum(pool.map(lambda path: len(igzip.decompress(path.read_bytes())), pathlib.Path(sys.argv[1]).iterdir()))
"""


def source_logs(paths):
    files = [file for path in paths for file in (sorted(path.iterdir()) if path.is_dir() else [path])]
    contents = [file.read_bytes() for file in files]
    logs = [gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data for data in contents]
    return logs or [smoke_log(job, 1_500_000) for job in published_jobs()[:5]]


def write_corpus(folder, logs, size, one_file):
    """Each copy starts with a line of its own, so that the store keeps them all."""
    packed = itertools.cycle([(len(log), gzip.compress(log, 6)) for log in logs])
    written = 0
    for number, (length, body) in enumerate(packed, 10_000_000_000):
        with (folder / ("all.log.gz" if one_file else f"{number}.log.gz")).open("ab") as file:
            file.write(gzip.compress(b"copy %d\n" % number) + body)
        written += length
        if written >= size:
            break
    return written


def measure(command):
    """Wall seconds, CPU seconds and peak megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - start
    # ripgrep exits with 1 when nothing matches.
    if os.waitstatus_to_exitcode(status) > (command[0] == "rg"):
        sys.exit(f"{command[0]} failed")
    return wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", type=Path, help="plain or gzip logs, or folders of them")
    parser.add_argument("--megabytes", type=float, default=1000, help="inflated size of the corpus")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--one-file", action="store_true", help="join the copies into a single log")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        corpus, store = Path(scratch, "logs"), Path(scratch, "store")
        corpus.mkdir()
        size = write_corpus(corpus, source_logs(options.logs), options.megabytes * 1e6, options.one_file)
        commands = {"logscan import": [LOGSCAN, "import", corpus, "--store", store]}
        if shutil.which("rg"):
            commands["rg -z"] = ["rg", "-z", "Z hf_Bert", corpus]
        if not options.one_file:
            commands["bare inflation"] = [sys.executable, "-c", INFLATE, corpus]
        rounds = []
        for _ in range(options.rounds):
            rounds.append([measure(command) for command in commands.values()])
            shutil.rmtree(store)
        print(f"{size / 1e6:,.0f} MB in {len(list(corpus.iterdir()))} files, on {os.cpu_count()} cores")
    for name, runs in zip(commands, zip(*rounds, strict=True), strict=True):
        wall, cpu, memory = map(statistics.median, zip(*runs, strict=True))
        print(f"{name:15} {wall:6.2f} s  {cpu:6.2f} s of CPU  {memory:5.0f} MB at peak")


if __name__ == "__main__":
    main()
