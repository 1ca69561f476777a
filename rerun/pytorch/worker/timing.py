"""Warm-up, timed rounds and the profiled run, by the protocol of PyTorch's harness."""

from __future__ import annotations

import copy
import gc
import time
from statistics import median
from typing import Any

import torch

from .compiling import compile_step
from .sharing import DeviceLock, memory_share
from .steps import SEED, Step, make_optimizer, make_step
from .turns import Turns

WARM_UP_STEPS = 5


class Timer:
    def __init__(self, model: Any, inputs: Any, plan: dict[str, Any]) -> None:
        self.inputs, self.plan = inputs, plan
        self.gpu = plan["device"] == "cuda"
        # The harness works on a copy and keeps the original, which its peak memory therefore includes.
        self.model = copy.deepcopy(model) if plan["definition"] else model
        self.optimizer = make_optimizer(self.model, plan)
        self.eager = make_step(self.model, self.optimizer, plan)

    def measure(self, turns: Turns, lock: DeviceLock | None) -> dict[str, float | None]:
        rounds = range(self.plan["rounds"])
        if self.plan["backend"] == "none":
            _, peak = self._warm_up(self.eager)
            return {
                "eager_ms": 1000 * median(self._seconds(self.eager) for _ in rounds),
                "gpu_peak_mem_gb": peak,
            }
        eager_warm_up, eager_peak = self._warm_up_eager()
        compiled, compiled_warm_up, peak = (
            self._compile_beside_others(turns, lock) if lock else self._compile()
        )
        pairs = [(self._seconds(self.eager), self._seconds(compiled)) for _ in rounds]
        eager_ms, compiled_ms = (1000 * median(side) for side in zip(*pairs))
        return {
            "eager_ms": eager_ms,
            "compiled_ms": compiled_ms,
            "speedup": eager_ms / compiled_ms,
            "compile_time_s": compiled_warm_up - eager_warm_up,
            "gpu_peak_mem_gb": peak,
            "compression_ratio": eager_peak / peak if eager_peak and peak else None,
        }

    def profile(self, trace: str, mark: str, eager: bool) -> None:
        """Writes a Chrome trace in which each step is a span named `mark`."""
        if eager:
            self._warm_up(self.eager)
        step = self.eager if eager else self._compile()[0]
        kinds = torch.profiler.ProfilerActivity
        with torch.profiler.profile(
            activities=[kinds.CPU, kinds.CUDA] if self.gpu else [kinds.CPU]
        ) as profiler:
            self._seconds(step)  # the profiler can miss the first kernels, so this one is not counted
            for _ in range(self.plan["rounds"]):
                with torch.profiler.record_function(mark):
                    step(self.inputs)
                    self._synchronize()
        profiler.export_chrome_trace(trace)

    def _warm_up_eager(self) -> tuple[float, float | None]:
        def step() -> Step:
            if not self.plan["definition"]:
                return self.eager
            # The harness warms up another copy, so the optimizer sees no gradients and makes no state yet.
            return make_step(copy.deepcopy(self.model), self.optimizer, self.plan)

        self._seconds(step())  # loads the GPU's libraries, which would count against the compile time
        return self._warm_up(step())

    def _compile(self) -> tuple[Step, float, float | None]:
        compiled = compile_step(self.eager, self.inputs, self.plan)
        seconds, peak = self._warm_up(compiled)
        # The harness times what is compiled by now through this lighter entry, which never compiles.
        return torch._dynamo.run(self.eager) if self.plan["definition"] else compiled, seconds, peak

    def _compile_beside_others(self, turns: Turns, lock: DeviceLock) -> tuple[Step, float, float | None]:
        """Returns once every other replicate is idle, and it is this one's turn to be timed."""
        turns.report("memory", str(memory_share(self.gpu)))
        waited_before = lock.waited_s
        with lock.released_while_tracing():
            compiled, seconds, peak = self._compile()
        seconds -= lock.waited_s - waited_before
        lock.hold(False)
        turns.wait("compiled")
        for _ in range(WARM_UP_STEPS):  # the caches and clocks have gone cold meanwhile
            self._seconds(compiled)
        return compiled, seconds, peak

    def _warm_up(self, step: Step) -> tuple[float, float | None]:
        # A replayed CUDA graph allocates nothing, so the peak is taken here.
        gc.collect()
        if self.gpu:
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
        total = sum(self._seconds(step) for _ in range(WARM_UP_STEPS))
        return total, torch.cuda.max_memory_allocated() / 1e9 if self.gpu else None

    def _seconds(self, step: Step) -> float:
        self._synchronize()
        torch.manual_seed(SEED)
        start = time.perf_counter()
        step(self.inputs)
        self._synchronize()
        return time.perf_counter() - start

    def _synchronize(self) -> None:
        if self.gpu:
            torch.cuda.synchronize()
