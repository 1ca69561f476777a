"""Runs PyTorch's harness five times for each model, then `logscan reproduce` on its log. Needs a GPU.

    python against_harness.py CHECKOUT FOLDER [MODEL...]

CHECKOUT is one of pytorch/benchmark. FOLDER gets the logs and results. All share torch's compile cache,
so equal kernels get the same autotuned settings. One untimed run of each program fills it first.
"""

import csv
import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

PROCESSES = 5
# Where a step waits on the host, more rounds than the usual 30 average over its changes of speed.
CASES = {
    "hf_Bert": "--float16 --training --batch-size 16",
    "BERT_pytorch": "--float16 --training --batch-size 128",
    "nanogpt": "--bfloat16 --inference --repeat 300",
}


def run_harness(checkout, model, log):
    """Returns the speedup, the compiled latency and the compiled peak memory."""
    table = log.with_suffix(".csv")
    table.unlink(missing_ok=True)
    script = checkout / "userbenchmark/dynamo/dynamobench/torchbench.py"
    flags = f"--device cuda --performance --backend inductor {CASES[model]} --only {model}".split()
    words = [str(script), *flags, "--output", str(table)]
    paths = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(checkout)]))
    with log.open("w") as output:
        print("+ python", shlex.join(words), file=output, flush=True)
        env = {**os.environ, "PYTHONPATH": paths}
        subprocess.run([sys.executable, *words], stdout=output, stderr=output, env=env, check=True)
        output.write(table.read_text())
    [row] = csv.DictReader(table.read_text().splitlines())
    return [float(row[name]) for name in ("speedup", "abs_latency", "dynamo_peak_mem")]


def run_logscan(log, processes):
    command = ["logscan", "reproduce", log, "--metric", "speedup", "--replicates", str(processes)]
    result = subprocess.check_output([*command, "--store", log.with_suffix(".store"), "--format", "json"])
    log.with_suffix(".rerun.json").write_bytes(result)
    return [[r["speedup"], r["compiled_ms"], r["gpu_peak_mem_gb"]] for r in json.loads(result)["replicates"]]


def compare(checkout, folder, model):
    logs = [folder / f"{model}-{n}.log" for n in range(PROCESSES)]
    run_harness(checkout, model, logs[0])
    run_logscan(logs[0], 1)
    start = time.perf_counter()
    theirs = [run_harness(checkout, model, log) for log in logs]
    middle = time.perf_counter()
    ours = run_logscan(logs[0], PROCESSES)
    print(f"{model}: harness {middle - start:.0f} s, logscan {time.perf_counter() - middle:.0f} s")
    for n, name in enumerate(("speedup", "compiled ms", "peak GB")):
        sides = [sorted(row[n] for row in rows) for rows in (theirs, ours)]
        harness, logscan = (" ".join(f"{value:.4g}" for value in side) for side in sides)
        change = 100 * (median(sides[1]) / median(sides[0]) - 1)
        print(f"  {name:12} harness {harness}; logscan {logscan}; {change:+.1f}%", flush=True)


if __name__ == "__main__":
    checkout, folder = (Path(path).absolute() for path in sys.argv[1:3])
    folder.mkdir(parents=True, exist_ok=True)
    for model in sys.argv[3:] or CASES:
        compare(checkout, folder, model)
