"""A replicate in logscan's own worker: the parent's side of worker/protocol.py."""

import json
import os
import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from itertools import takewhile
from pathlib import Path
from typing import Any

import psutil

from ...core.errors import LogscanError
from ..processes import BrokenInstallError, Process, RunError
from ..sides import Replicate

WORKER = Path(__file__).parent / "worker" / "launch.py"
_IDLE_CHECK_S, _IDLE_CHECKS = 0.2, 100
_IDLE_CORES = 0.2


class CrowdedError(RunError):
    """A replicate ran out of memory while others held some of it, so it may yet fit alone."""


class WorkerRun(Process):
    has_begun = False
    has_company = False

    def prepare(self, profile: dict[str, Any] | None = None) -> None:
        """Starts the worker's imports. It leaves the device alone until `measure`."""
        request = {"plan": asdict(self.side.plan), "profile": profile}
        (self.scratch / "request.json").write_text(json.dumps(request))
        self.start([self.python, str(WORKER), str(self.scratch)])

    def wait_until_idle(self) -> None:
        self.wait_for("ready")

    def wait_for(self, report: str) -> str:
        """The text of one of the worker's reports. Raises the worker's error if it ends first."""
        if self.wait(until=(self.scratch / report).exists) is not None:
            self._result()
        return (self.scratch / report).read_text()

    def tell(self, line: str = "") -> None:
        assert self.child.stdin is not None
        self.has_begun = True
        with suppress(BrokenPipeError):
            os.write(self.child.stdin.fileno(), os.fsencode(line) + b"\n")

    @property
    def can_share(self) -> bool:
        """Only a compiled step gains by it. A run of the compile time or the accuracy is left to itself."""
        plan = self.side.plan
        return plan.backend != "none" and not plan.cold and plan.metric != "accuracy"

    def profile(self, mark: str, eager: bool) -> Path:
        """Runs the worker under the profiler in place of `prepare` and `measure`, and returns its trace."""
        trace = self.scratch / "trace.json"
        self.prepare({"trace": str(trace), "mark": mark, "eager": eager})
        self._take_turn()
        return trace

    def _take_turn(self) -> dict[str, Any]:
        self.tell()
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
            error = CrowdedError if self.has_company else RunError
            return error(f"{model} ran out of memory. Try a smaller --batch-size.\n  {message}")
        if kind == "compile":
            return RunError(f"{model} failed to compile. Try --backend aot_eager or none.\n  {message}")
        return RunError(f"{model} failed: {message}")

    def _warnings(self, counters: dict[str, int]) -> Iterator[str]:
        plan = self.side.plan
        if plan.backend != "none" and not counters.get("unique_graphs"):
            yield f"torch.compile captured no graph of {plan.model}, so its compiled step ran eagerly."
        if plan.cudagraphs and counters.get("cudagraph_skips"):
            yield f"Inductor skipped CUDA graphs for part of {plan.model}."


def compile_side_by_side(waiting: Sequence[WorkerRun]) -> None:
    """Compiles as many of the first workers as the device's memory holds, and returns when all are idle."""
    workers = list(takewhile(lambda run: run.can_share, waiting))
    if len(workers) < 2 or workers[0].has_begun:
        return
    begun: list[WorkerRun] = []
    shares: list[float] = []
    for worker in workers:
        # There must be room for this worker, and as much again for the one that is being timed.
        if shares and sum(shares) + 2 * max(shares) > 1:
            break
        begun.append(worker)
        for one in begun:
            one.has_company = len(begun) > 1
        worker.tell(str(workers[0].scratch / "device.lock"))
        shares.append(float(worker.wait_for("memory")))
    for worker in begun:
        worker.wait_for("compiled")
    _wait_for_helpers(begun)


def _wait_for_helpers(workers: Sequence[WorkerRun]) -> None:
    """Inductor starts helper processes, which may still be importing torch when a small model is compiled."""

    def cpu_seconds() -> float:
        total = 0.0
        for worker in workers:
            with suppress(psutil.Error):
                leader = psutil.Process(worker.child.pid)
                total += sum(sum(one.cpu_times()[:2]) for one in (leader, *leader.children(recursive=True)))
        return total

    for _ in range(_IDLE_CHECKS):
        before = cpu_seconds()
        time.sleep(_IDLE_CHECK_S)
        if abs(cpu_seconds() - before) < _IDLE_CORES * _IDLE_CHECK_S:
            return
