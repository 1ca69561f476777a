"""What a process ran on: the device, and the versions of torch and the model libraries."""

from __future__ import annotations

import platform
import re
import resource
import sys
from importlib import metadata
from pathlib import Path
from typing import Sequence

import torch

_LIBRARIES = ("torch", "triton", "transformers", "torchvision", "timm")


def describe_environment(device: str, needed: Sequence[str] = ()) -> dict[str, str]:
    """Libraries count if this process imported them, or if they are `needed`, perhaps by its children."""
    processor = _field("cpuinfo", "model name") or platform.machine()
    gpu = device == "cuda" and torch.cuda.is_available()
    facts = {
        "device": torch.cuda.get_device_name() if gpu else f"CPU ({processor})",
        "python": platform.python_version(),
        "cuda": torch.version.cuda if gpu else None,
        "torch_commit": re.sub("^Unknown$", "", torch.version.git_version or "")[:12],
        **{name: _version(name, name in needed) for name in _LIBRARIES},
    }
    return {name: str(value) for name, value in facts.items() if value}


def _version(library: str, needed: bool) -> str | None:
    imported = getattr(sys.modules.get(library), "__version__", None)
    try:
        return imported or (metadata.version(library) if needed else None)
    except metadata.PackageNotFoundError:
        return None


def host_peak_bytes() -> int:
    # On Linux, getrusage would include the parent's peak from before the exec.
    peak = _field("self/status", "VmHWM")
    if peak:
        return int(peak.split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _field(file: str, name: str) -> str | None:
    path = Path("/proc", file)
    found = re.search(rf"^{name}\s*:\s*(.+)", path.read_text(), re.MULTILINE) if path.exists() else None
    return found[1] if found else None
