"""A replicate in logscan's own worker: the parent's side of worker/protocol.py."""

import json
import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ...core.errors import LogscanError
from ..processes import BrokenInstallError, Process, RunError
from ..sides import Replicate

WORKER = Path(__file__).parent / "worker" / "launch.py"


class WorkerRun(Process):
    def prepare(self, profile: dict[str, Any] | None = None) -> None:
        """Starts the worker's imports. It leaves the device alone until `measure`."""
        request = {"plan": asdict(self.side.plan), "profile": profile}
        (self.scratch / "request.json").write_text(json.dumps(request))
        self.start([self.python, str(WORKER), str(self.scratch)])

    def wait_until_idle(self) -> None:
        if self.wait(until=(self.scratch / "ready").exists) is not None:
            self._result()

    def profile(self, mark: str, eager: bool) -> Path:
        """Runs the worker under the profiler in place of `prepare` and `measure`, and returns its trace."""
        trace = self.scratch / "trace.json"
        self.prepare({"trace": str(trace), "mark": mark, "eager": eager})
        self._take_turn()
        return trace

    def _take_turn(self) -> dict[str, Any]:
        assert self.child.stdin is not None
        with suppress(BrokenPipeError):
            os.write(self.child.stdin.fileno(), b"\n")
        self.wait()
        return self._result()

    def measure(self) -> Replicate:
        result = self._take_turn()
        return Replicate(**result.pop("values"), **result, warnings=tuple(self._warnings(result["counters"])))

    def _result(self) -> dict[str, Any]:
        try:
            result: dict[str, Any] = json.loads((self.scratch / "result.json").read_bytes())
        except FileNotFoundError:
            raise self.failure(f"the worker for {self.side.plan.model} gave no result and") from None
        except ValueError:
            raise RunError(f"the worker in {self.python} wrote a result that is not valid.") from None
        if "error" in result:
            raise self._explain(**result["error"])
        return result

    def _explain(self, kind: str, message: str) -> LogscanError:
        model = self.side.plan.model
        if kind == "no-module":
            packages = dict.fromkeys([message, *self.side.plan.libraries])
            install = shlex.join([self.python, "-m", "pip", "install", *packages])
            return BrokenInstallError(
                f"{model} needs {message}, which {self.python} cannot import. "
                f"Name another interpreter with --python, or install it:\n  {install}"
            )
        if kind == "no-gpu":
            return LogscanError(
                f"no GPU: {message} in {self.python} sees no CUDA device. To run on the CPU, add "
                "--device cpu (and, for a large model, --dtype float32 --batch-size 1 --rounds 3)."
            )
        if kind == "usage":
            return LogscanError(f"{model}: {message}.")
        if kind == "out-of-memory":
            return RunError(f"{model} ran out of memory. Try a smaller --batch-size.\n  {message}")
        if kind == "compile":
            return RunError(f"{model} failed to compile. Try --backend aot_eager or none.\n  {message}")
        return RunError(f"{model} failed: {message}")

    def _warnings(self, counters: dict[str, int]) -> Iterator[str]:
        plan = self.side.plan
        if plan.backend != "none" and not counters.get("unique_graphs"):
            yield f"torch.compile captured no graph of {plan.model}, so its compiled step ran eagerly."
        if plan.cudagraphs and counters.get("cudagraph_skips"):
            yield f"Inductor skipped CUDA graphs for part of {plan.model}."
