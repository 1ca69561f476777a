"""Confirms and bisects a 5% slowdown in a synthetic Triton project, from its CI logs alone. Needs a GPU.

    python planted_kernel.py FOLDER

Ten commits get a job each. Then 32 arrive at once, of which the 20th adds 5% to one kernel's arithmetic,
and the last gets a job. Every job is a real run. FOLDER gets the repository, the logs and the store.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from datetime import date, timedelta
from pathlib import Path

EARLIER, PUSHED, CULPRIT = 10, 32, 20


def output_of(*words):
    return subprocess.check_output(words, text=True).strip()


def commit(number):
    Path("CHANGES").write_text(f"Change {number}\n")
    output_of("git", "add", ".")
    identity = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid")
    output_of("git", *identity, "commit", "-qm", f"Change {number}")
    return output_of("git", "rev-parse", "HEAD")


def run_job(folder, number, revision):
    """Benchmarks the work tree as CI would, imports the log, and returns the job's id."""
    log = folder / f"{9_000_000_000 + number}.log"
    log.write_text(output_of("python", "-B", "bench.py") + "\n")
    day = date(2026, 1, 1) + timedelta(number)
    output_of("logscan", "import", log, "--commit", revision, "--branch", "main", "--time", str(day))
    return log.stem


def make_history(folder):
    """Returns the last job's id, and the commit that slowed it."""
    output_of("git", "init", "-qb", "main")
    for number in range(EARLIER):
        run_job(folder, number, commit(number))
    pushed = []
    for number in range(1, PUSHED + 1):
        if number == CULPRIT:
            kernels = Path("kernels.py")
            kernels.write_text(kernels.read_text().replace("STEPS = 400", "STEPS = 420"))
        pushed.append(commit(EARLIER + number))
    return run_job(folder, EARLIER, pushed[-1]), pushed[CULPRIT - 1]


def counted(folder, command, job):
    runs = folder / f"{command}.runs"
    runs.touch()
    os.environ["RUNS_FILE"] = str(runs)
    start = time.perf_counter()
    text = output_of("logscan", command, job, "--format", "json")
    (folder / f"{command}.json").write_text(text)
    result, count = json.loads(text), len(runs.read_text())
    print(f"{command}: {result['verdict']} after {count} runs and {time.perf_counter() - start:.0f} s")
    return result


if __name__ == "__main__":
    folder = Path(sys.argv[1]).absolute()
    os.chdir(shutil.copytree(Path(__file__).with_name("triton_project"), folder / "project"))
    os.environ["LOGSCAN_STORE"] = str(folder / "store")
    job, planted = make_history(folder)
    verdict = counted(folder, "reproduce", job)["verdict"]
    found = [step["commit2"] for step in counted(folder, "bisect", job)["result"]]
    print("planted", planted, "found", *found)
    sys.exit(verdict != "confirmed" or found != [planted])
