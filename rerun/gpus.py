"""What nvidia-smi says of the GPU that a side would use."""

import os
import re
import subprocess
from collections.abc import Collection
from dataclasses import dataclass

from .sides import Side

_BUSY_PCT = 10


@dataclass(frozen=True)
class GpuUse:
    name: str
    driver: str
    others: str | None  # what else is using it


@dataclass(frozen=True)
class Card:
    name: str
    driver: str
    capability: tuple[int, int] | None  # CUDA's name for its architecture


def _visible(side: Side) -> str | None:
    chosen = {**os.environ, **side.env}.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    return chosen if chosen and side.plan.device != "cpu" else None


def find_card(side: Side) -> Card | None:
    """None on the CPU, or where nvidia-smi finds none."""
    visible = _visible(side)
    if not (visible and (cards := _query(visible, "--query-gpu=name,driver_version")) and cards[0][1:]):
        return None
    # Old drivers do not know this field, and fail the whole query.
    stated = [re.fullmatch(r"(\d+)\.(\d+)", row[0]) for row in _query(visible, "--query-gpu=compute_cap")]
    capability = (int(found[1]), int(found[2])) if stated and (found := stated[0]) else None
    return Card(cards[0][0], cards[0][1], capability)


def inspect_gpu(side: Side, own_pids: Collection[int]) -> GpuUse | None:
    """None on the CPU, or where nvidia-smi cannot say. Call it while no replicate is running."""
    if not (visible := _visible(side)):
        return None
    cards = _query(visible, "--query-gpu=name,driver_version,utilization.gpu")
    if not cards or len(cards[0]) != 3:
        return None
    name, driver, load = cards[0]
    pids = [row[0] for row in _query(visible, "--query-compute-apps=pid") if row[0].isdigit()]
    others = [f"process {pid}" for pid in pids if int(pid) not in own_pids]
    # A container hides other processes, but not their load. The load is checked only beside idle workers,
    # since after a user's command it may still be that command's own.
    if not others and own_pids and load.isdigit() and int(load) >= _BUSY_PCT:
        others = ["it was busy before the run"]
    return GpuUse(name, driver, ", ".join(others) or None)


def _query(gpu: str, query: str) -> list[list[str]]:
    command = ["nvidia-smi", f"--id={gpu}", query, "--format=csv,noheader,nounits"]
    try:
        text = subprocess.run(command, capture_output=True, text=True, timeout=10, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return []
    return [[cell.strip() for cell in line.split(",")] for line in text.splitlines()]
