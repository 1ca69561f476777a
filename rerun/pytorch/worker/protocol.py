"""The worker's side of the exchange: import, say "ready", wait for a byte on stdin, measure, answer."""

from __future__ import annotations

import json
import os
import signal
import sys
import threading
import traceback
from pathlib import Path
from typing import Any

from .errors import Refusal


def serve(folder: Path) -> None:
    turn = threading.Event()
    threading.Thread(target=_follow_parent, args=(os.dup(0), turn), daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    try:
        from .measuring import load, measure

        request = json.loads((folder / "request.json").read_text())
        factory = load(request)
        (folder / "ready").touch()
        turn.wait()
        result = measure(factory, request)
    except BaseException as error:
        result = {"error": _describe(error)}
    (folder / "result.json").write_text(json.dumps(result))
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)  # tearing torch down takes seconds


def _follow_parent(pipe: int, turn: threading.Event) -> None:
    while os.read(pipe, 1):
        turn.set()
    # stdin has closed, so logscan has ended. Kill the whole group, which holds the compiler's helpers.
    os.killpg(0, signal.SIGKILL)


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
