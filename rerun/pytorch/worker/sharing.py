"""Lets several replicates compile side by side, while only one at a time uses the device.

Inductor and cuDNN choose kernels by timing them, so a busy device would change the code that is measured.
A replicate therefore holds a lock on the device, except while Dynamo traces. Tracing runs on fake tensors,
and is most of a compilation whose kernels are cached.
"""

from __future__ import annotations

import contextlib
import fcntl
import importlib
import os
import time
from typing import Any, Callable, Iterator

import torch

from .environment import host_peak_bytes

# A compiled model that waits for its turn keeps its CUDA graphs and its optimizer's state.
_TIMES_EAGER_PEAK = 2
_CUDA_CONTEXT_BYTES = 1 << 30


class DeviceLock:
    def __init__(self, path: str) -> None:
        self._file = os.open(path, os.O_RDWR | os.O_CREAT)
        self._held = False
        self.waited_s = 0.0

    def hold(self, held: bool) -> None:
        start = time.perf_counter()
        # Not flock, which the compiler's forked helpers would keep if this process crashed.
        fcntl.lockf(self._file, fcntl.LOCK_EX if held else fcntl.LOCK_UN)
        self._held = held
        self.waited_s += time.perf_counter() - start

    @contextlib.contextmanager
    def released_while_tracing(self) -> Iterator[None]:
        """In a version of torch that lacks either function, the lock stays held throughout."""
        frames: Any = importlib.import_module("torch._dynamo.convert_frame")
        graph: Any = importlib.import_module("torch._dynamo.output_graph").OutputGraph
        if not (hasattr(frames, "_compile") and hasattr(graph, "call_user_compiler")):
            yield
            return
        trace, backend = frames._compile, graph.call_user_compiler
        frames._compile, graph.call_user_compiler = self._wrap(trace, False), self._wrap(backend, True)
        try:
            yield
        finally:
            frames._compile, graph.call_user_compiler = trace, backend

    def _wrap(self, function: Callable[..., Any], held: bool) -> Callable[..., Any]:
        def wrapped(*arguments: Any, **options: Any) -> Any:
            before = self._held
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()  # queued kernels must not run into another replicate's turn
            self.hold(held)
            try:
                return function(*arguments, **options)
            finally:
                self.hold(before)

        return wrapped


def memory_share(gpu: bool) -> float:
    """The part of the device's memory that this replicate is expected to keep, judged by its eager steps."""
    if gpu:
        needed = _TIMES_EAGER_PEAK * torch.cuda.max_memory_reserved() + _CUDA_CONTEXT_BYTES
        return float(needed / torch.cuda.mem_get_info()[1])
    return _TIMES_EAGER_PEAK * host_peak_bytes() / (os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
