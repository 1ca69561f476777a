"""The worker's side of the exchange: import, wait for a turn, measure, answer."""

from __future__ import annotations

import json
import os
import sys
import traceback
from pathlib import Path
from typing import Any

from .errors import Refusal
from .turns import Turns


def serve(folder: Path) -> None:
    turns = Turns(folder)
    try:
        from .measuring import load, measure

        request = json.loads((folder / "request.json").read_text())
        factory = load(request)
        result = measure(factory, request, turns)
    except BaseException as error:
        result = {"error": _describe(error)}
    (folder / "result.json").write_text(json.dumps(result))
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)  # tearing torch down takes seconds


def _describe(error: BaseException) -> dict[str, Any]:
    if isinstance(error, Refusal):
        return {"kind": error.args[0], "message": error.args[1]}
    if isinstance(error, ModuleNotFoundError) and error.name and "." not in error.name:
        return {"kind": "no-module", "message": error.name}
    summary = f"{type(error).__name__}: {error}".strip().split("\n\n")[0][:600]
    if isinstance(error, MemoryError) or any(
        sign in summary.lower() for sign in ("out of memory", "outofmemory", "can't allocate memory")
    ):
        return {"kind": "out-of-memory", "message": summary}
    if type(error).__module__.startswith(("torch._dynamo", "torch._inductor", "triton")):
        return {"kind": "compile", "message": summary}
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return {"kind": "failed", "message": f"{summary} ({frame.filename}, line {frame.lineno})"}
