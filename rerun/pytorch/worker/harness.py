"""Runs a script of PyTorch's harness in this process, and then records what it ran on."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import runpy
import sys
from pathlib import Path


def run_harness(folder: Path, arguments: list[str]) -> None:
    request = json.loads((folder / "request.json").read_text())
    plan = request["plan"]
    # These two scripts would pip-install a missing library from GitHub, unasked.
    if plan["suite"] != "torchbench" and not importlib.util.find_spec(plan["libraries"][0]):
        sys.exit(f"{sys.executable} cannot import {plan['libraries'][0]}. Install it, or give --python.")
    if request["torchbench"]:
        sys.path.append(request["torchbench"])
        # For --warm-start-latency, the harness starts itself again.
        paths = filter(None, [os.environ.get("PYTHONPATH"), request["torchbench"]])
        os.environ["PYTHONPATH"] = os.pathsep.join(paths)
    sys.argv = arguments
    sys.path.insert(0, os.path.dirname(arguments[0]))
    try:
        runpy.run_path(arguments[0], run_name="__main__")
    finally:
        with contextlib.suppress(ImportError):  # without torch, the script's own error says more
            from .environment import describe_environment

            needed = ("triton", *plan["libraries"])
            (folder / "environment.json").write_text(json.dumps(describe_environment(plan["device"], needed)))
