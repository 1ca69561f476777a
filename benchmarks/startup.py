"""Times `stats` and `--help` beside a bare import of Polars, Typer and Rich, taking turns."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from logscan.fixtures.server import PyTorchCI
from logscan.fixtures.smoke_logs import published_jobs

LOGSCAN = Path(sys.executable).with_name("logscan")
COMMANDS = {
    "bare import": [sys.executable, "-c", "import polars, typer, rich"],
    "stats hf_Bert": [LOGSCAN, "stats", "hf_Bert"],
    "--help": [LOGSCAN, "--help"],
}


def seconds(command):
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


with tempfile.TemporaryDirectory() as store, PyTorchCI(published_jobs()[:65]) as ci:
    os.environ.update(ci.environment, LOGSCAN_STORE=store)
    seconds([LOGSCAN, "fetch", "--query", "last-65"])
    rounds = [[seconds(command) for command in COMMANDS.values()] for _ in range(21)]

medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
for name, median in zip(COMMANDS, medians, strict=True):
    print(f"{name:14} {median:.3f} s  {median / medians[0]:.2f} times the import")
