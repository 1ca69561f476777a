"""Times `logscan import`, `rg -z` and bare inflation on the same gzip logs, taking turns.

With no arguments, the logs are generated. Given real logs, it makes distinct copies of them.
With --results, it times a log of that many results instead, against a bare Polars script.
"""

import argparse
import contextlib
import gzip
import itertools
import os
import random
import re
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
BARE_POLARS = """
import sys, polars as pl
log, regex, out = sys.argv[1:]
lines = pl.read_csv(log, has_header=False, separator="\\x01", quote_char=None).to_series()
rows = lines.str.extract_groups(regex).struct.unnest().drop_nulls("value")
rows.with_columns(pl.col("value").cast(pl.Float64)).write_parquet(out)
"""
# A line of each dense log, the regex that reads it, and whether logscan needs that as a pattern.
DENSE = {
    "a pattern": (
        "bench case_{} size={} took {:.3f} ms",
        r"bench (?P<model>\S+) size=(?P<size>\d+) took (?P<value>[\d.]+) ms",
        True,
    ),
    "Go's format": (
        "BenchmarkCase{}/size={}-8 \t 1000\t {:.2f} ns/op",
        r"(?P<model>Benchmark\w+)/size=(?P<size>\d+)-8\s+\d+\s+(?P<value>[\d.]+) ns/op",
        False,
    ),
}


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


def total_memory(command):
    """Peak megabytes of a command and its workers together, with shared pages counted once. Linux only."""
    process, peak = subprocess.Popen(command, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with contextlib.suppress(OSError, TypeError):
            children = Path(f"/proc/{process.pid}/task").glob("*/children")
            pids = [process.pid, *(pid for file in children for pid in file.read_text().split())]
            maps = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
            peak = max(peak, sum(int(re.search(r"Pss: +(\d+)", text)[1]) for text in maps))
        time.sleep(0.02)
    return peak / 1e3


def compare(commands, store, rounds):
    """The first command is logscan's, and is set against the second."""
    # An installed package has its bytecode, and a checkout gets it from this run.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    measure(next(iter(commands.values())))
    shutil.rmtree(store)
    measured = []
    for _ in range(rounds):
        measured.append([measure(command) for command in commands.values()])
        shutil.rmtree(store)
    medians = [[*map(statistics.median, zip(*runs, strict=True))] for runs in zip(*measured, strict=True)]
    for name, (wall, cpu, memory) in zip(commands, medians, strict=True):
        print(f"  {name:15} {wall:6.2f} s  {cpu:6.2f} s of CPU  {memory:5.0f} MB in its largest process")
    if len(medians) > 1:
        (wall, cpu, _), (their_wall, their_cpu, _) = medians[:2]
        other = list(commands)[1]
        print(f"  {wall / their_wall:.2f} times the time and {cpu / their_cpu:.2f} times the CPU of {other}")
    if sys.platform == "linux":
        print(f"  {total_memory(next(iter(commands.values()))):.0f} MB in all of logscan's processes")
        shutil.rmtree(store)


def many_logs(scratch, options):
    corpus, store = scratch / "logs", scratch / "store"
    corpus.mkdir()
    size = write_corpus(corpus, source_logs(options.logs), options.megabytes * 1e6, options.one_file)
    commands = {"logscan import": [LOGSCAN, "import", corpus, "--store", store]}
    if shutil.which("rg"):
        commands["rg -z"] = ["rg", "-z", "Z hf_Bert", corpus]
    if not options.one_file:
        commands["bare inflation"] = [sys.executable, "-c", INFLATE, corpus]
    print(f"{size / 1e6:,.0f} MB in {len(list(corpus.iterdir()))} files, on {os.cpu_count()} cores")
    compare(commands, store, options.rounds)


def many_results(scratch, options):
    log, config, store = scratch / "dense.log", scratch / "logscan.toml", scratch / "store"
    for name, (line, regex, as_pattern) in DENSE.items():
        chance = random.Random(0)
        with log.open("w") as file:
            for n in range(options.results):
                text = line.format(n % options.series // 10, 2 ** (n % 10), chance.uniform(10, 20))
                file.write(f"2026-05-02T10:{n // 60_000 % 60:02}:{n % 60_000 / 1000:010.7f}Z {text}\n")
        config.write_text(
            f"[patterns.time]\nregex = '{regex}'\nunit = 'ms'\ndirection = 'lower'\n" * as_pattern
        )
        commands = {
            "logscan import": [LOGSCAN, "import", log, "--store", store, "--config", config],
            "bare Polars": [sys.executable, "-c", BARE_POLARS, log, regex, scratch / "rows.parquet"],
        }
        print(f"{options.results:,} results in {options.series:,} series through {name}")
        compare(commands, store, options.rounds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", type=Path, help="plain or gzip logs, or folders of them")
    parser.add_argument("--megabytes", type=float, default=1000, help="inflated size of the corpus")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--one-file", action="store_true", help="join the copies into a single log")
    parser.add_argument("--results", type=int, help="how many results the dense log holds")
    parser.add_argument("--series", type=int, default=10_000, help="how many series they belong to")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (many_results if options.results else many_logs)(Path(scratch), options)


if __name__ == "__main__":
    main()
