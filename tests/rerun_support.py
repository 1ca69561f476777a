"""Small models and logs for the tests of re-runs. All are synthetic."""

import json
import os
import time
from dataclasses import replace
from pathlib import Path

from logscan.fixtures.smoke_logs import published_jobs, smoke_log

# Prints $LATENCY, or each of its words in turn, as TorchBench's run.py would.
BENCH = """\
n=$(cat "count$SIDE" 2>/dev/null || echo 0); echo $((n + 1)) > "count$SIDE"; echo "$SIDE" >> order
set -- $LATENCY; shift $((n % $#))
case $1 in crash) echo "it broke"; exit 7;; hang) sleep 600 & echo $! > sleeper; wait;; esac
echo "Running eval method from bench on cuda in eager mode."
echo "GPU Time: $1 milliseconds"
"""


def define(name, **fields):
    with Path("logscan.toml").open("a") as file:
        file.write(f"[models.{name}]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in fields.items()))


def define_bench():
    Path("bench.sh").write_text(BENCH)
    define("bench", command="sh bench.sh", metric="latency_ms")


def define_factory(name, source, **fields):
    Path(f"{name}.py").write_text(f"import os, time, torch\n{source}")
    define(name, factory=f"{name}.py:build", **fields)


def sides(baseline, suspect):
    """The options for an A/B run of `bench` in which each side prints these latencies."""
    return [
        *("--env", f"LATENCY={suspect}", "--env", "SIDE=B"),
        *("--baseline", f"env.LATENCY={baseline}", "--baseline", "env.SIDE=A"),
    ]


def write_history(model="hf_Bert", last=None, count=20, edit=lambda text: text):
    """Writes logs into logs/, oldest first, and returns their jobs. `last` replaces the newest value."""
    jobs = [replace(job, model=model) for job in sorted(published_jobs(), key=lambda job: job.stamp)[:count]]
    jobs[-1] = replace(jobs[-1], speedup=last or jobs[-1].speedup)
    Path("logs").mkdir(exist_ok=True)
    for job in jobs:
        Path("logs", f"{job.job_id}.log").write_text(edit(smoke_log(job).decode()))
    return jobs


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def written_pid(name):
    wait_for(lambda: Path(name).exists() and Path(name).read_text().strip())
    return int(Path(name).read_text())


def has_ended(pid):
    try:
        os.kill(pid, 0)
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except (ProcessLookupError, FileNotFoundError):
        return True
