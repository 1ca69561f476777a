"""Five hf_Bert replicates through `logscan reproduce`, against five plain processes. Needs a GPU.

Each starts from an empty compile cache of its own. The job's synthetic log comes from a loopback server.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from logscan.fixtures.server import PyTorchCI
from logscan.fixtures.smoke_logs import published_jobs

JOB, PROCESSES, ROUNDS = "11101705328", 5, 30


def cold_cache(folder):
    return {
        **os.environ,
        "TORCHINDUCTOR_CACHE_DIR": f"{folder}/inductor",
        "TRITON_CACHE_DIR": f"{folder}/triton",
    }


def through_logscan(scratch):
    with PyTorchCI(published_jobs()[:65]) as ci:
        env = {**cold_cache(scratch), **ci.environment, "LOGSCAN_STORE": f"{scratch}/store"}
        subprocess.run(["logscan", "fetch", "--query", "last-65"], env=env, check=True)
        start = time.perf_counter()
        subprocess.run(["logscan", "reproduce", JOB], env=env, check=True)
        seconds = time.perf_counter() - start
    [record] = Path(scratch, "store").rglob("local-*.json")
    return seconds, json.loads(record.read_bytes())["replicates"]


def plainly(scratch):
    command = [sys.executable, Path(__file__).with_name("plain_timing.py"), str(ROUNDS)]
    start = time.perf_counter()
    outputs = [subprocess.check_output(command, env=cold_cache(scratch)) for _ in range(PROCESSES)]
    return time.perf_counter() - start, [json.loads(output) for output in outputs]


def main():
    # Neither should pay for reading the libraries from disk.
    imports = "import torch._inductor.compile_fx; from transformers import BertForMaskedLM"
    subprocess.run([sys.executable, "-c", imports], check=True)
    totals = []
    for way in (through_logscan, plainly):
        with tempfile.TemporaryDirectory() as scratch:
            seconds, replicates = way(scratch)
        assert len(replicates) == PROCESSES
        print(f"{way.__name__}: {seconds:.1f} s")
        for side in ("eager_ms", "compiled_ms"):
            print(f"  {side}:", *(f"{replicate[side]:.2f}" for replicate in replicates), flush=True)
        totals.append((seconds, median(replicate["compiled_ms"] for replicate in replicates)))
    (ours, our_ms), (plain, plain_ms) = totals
    print(f"time: {ours / plain:.2f} of plain; compiled latency: {100 * (our_ms / plain_ms - 1):+.2f}%")


if __name__ == "__main__":
    main()
