"""Fetches synthetic jobs of the recent smoke test, and re-runs the last one's accuracy checks. Needs a GPU.

Nothing here is timed, so the five run at once.
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from recent_smoke_jobs import ACCURACY_MODELS, recent_ci, recent_jobs


def check(job, model):
    command = ["logscan", "reproduce", job, "--model", model, "--replicates", "3", "--format", "json"]
    done = subprocess.run(command, capture_output=True, text=True)
    statuses = [r["accuracy"] for r in json.loads(done.stdout or "{}").get("replicates", ())]
    print(model, *statuses, done.stderr if done.returncode else "", flush=True)
    return not done.returncode and set(statuses) == {"pass"}


if __name__ == "__main__":
    jobs = recent_jobs()
    job = str(jobs[-1].job_id)
    with recent_ci(jobs) as ci, tempfile.TemporaryDirectory() as store:
        os.environ |= {**ci.environment, "LOGSCAN_STORE": store}
        for words in ("fetch --query last-65", "stats", f"reproduce {job} --plan --model *"):
            subprocess.run(["logscan", *words.split()], check=True)
        with ThreadPoolExecutor(len(ACCURACY_MODELS)) as pool:
            sys.exit(
                not all(list(pool.map(lambda model: check(job, model), sys.argv[1:] or ACCURACY_MODELS)))
            )
