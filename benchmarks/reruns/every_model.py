"""Runs each built-in model once, eagerly. Needs a large GPU.

Several run at a time, so this shows that they work and its timings mean nothing.
"""

import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from logscan.rerun.pytorch.catalogue import MODELS

AT_ONCE = 12


def run(model, *options):
    with tempfile.TemporaryDirectory() as store:
        command = ["logscan", "reproduce", model, "--replicates", "1", "--store", store, *options]
        done = subprocess.run([*command, "--format", "json"], capture_output=True, text=True)
    if done.returncode:
        print(model, *options, "FAILED", done.stderr, flush=True)
        return False
    [replicate] = json.loads(done.stdout)["replicates"]
    numbers = (f"{name}={value:.3g}" for name, value in replicate.items() if isinstance(value, float))
    print(model, *options, *numbers, flush=True)
    return True


if __name__ == "__main__":
    runs = [(model, "--backend", "none", "--batch-size", "2", "--rounds", "3") for model in MODELS]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        sys.exit(not all(list(pool.map(lambda arguments: run(*arguments), runs))))
