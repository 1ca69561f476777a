"""What nvidia-smi says of the GPU that a side would use."""

import os
import subprocess
from collections.abc import Collection
from dataclasses import dataclass

from .run_config import Side

_BUSY_PCT = 10


@dataclass(frozen=True)
class Gpu:
    name: str
    driver: str
    others: str | None  # what else is using it


def inspect_gpu(side: Side, own_pids: Collection[int]) -> Gpu | None:
    """None on the CPU, or where nvidia-smi cannot say. Call it while no replicate is running."""
    visible = {**os.environ, **side.env}.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    if side.plan.device == "cpu" or not visible:
        return None
    cards = _query(visible, "--query-gpu=name,driver_version,utilization.gpu")
    if not cards or len(cards[0]) != 3:
        return None
    name, driver, load = cards[0]
    pids = [row[0] for row in _query(visible, "--query-compute-apps=pid") if row[0].isdigit()]
    others = [f"process {pid}" for pid in pids if int(pid) not in own_pids]
    # In a container other processes are hidden, but their load is not. A command's own load lingers.
    if not others and own_pids and load.isdigit() and int(load) >= _BUSY_PCT:
        others = ["it was busy before the run"]
    return Gpu(name, driver, ", ".join(others) or None)


def _query(gpu: str, query: str) -> list[list[str]]:
    command = ["nvidia-smi", f"--id={gpu}", query, "--format=csv,noheader,nounits"]
    try:
        text = subprocess.run(command, capture_output=True, text=True, timeout=10, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return []
    return [[cell.strip() for cell in line.split(",")] for line in text.splitlines()]
