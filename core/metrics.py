"""The metrics that logscan knows, each with its unit and its better direction."""

from functools import lru_cache
from typing import Literal, NamedTuple

Direction = Literal["higher", "lower"]


class Metric(NamedTuple):
    unit: str | None
    direction: Direction | None


STATUS = Metric("status", "higher")

METRICS: dict[str, Metric] = {
    "speedup": Metric("x", "higher"),
    "latency_ms": Metric("ms", "lower"),
    "eager_latency_ms": Metric("ms", "lower"),
    "wall_time_ms": Metric("ms", "lower"),
    "first_batch_ms": Metric("ms", "lower"),
    "compile_time_s": Metric("s", "lower"),
    "frame_compile_time_s": Metric("s", "lower"),
    "graph_breaks": Metric("count", "lower"),
    "compression_ratio": Metric("x", "higher"),
    "cpu_peak_mem_gb": Metric("GB", "lower"),
    "gpu_peak_mem_gb": Metric("GB", "lower"),
    "eager_peak_mem_gb": Metric("GB", "lower"),
    "compiled_peak_mem_gb": Metric("GB", "lower"),
    "instruction_count": Metric("count", "lower"),
    "compile_time_instruction_count": Metric("count", "lower"),
    "tflops": Metric("TFLOP/s", "higher"),
    "gbps": Metric("GB/s", "higher"),
    "accuracy": STATUS,
    "run_status": STATUS,
    "accuracy_check": STATUS,
    "graph_breaks_check": STATUS,
    "memory_check": STATUS,
}


def is_counter(name: str) -> bool:
    """Whether a metric counts a compiler pass's firings."""
    return name.startswith("counter.")


@lru_cache(maxsize=4096)
def describe_metric(name: str) -> Metric:
    """A metric's unit and direction, each None where logscan does not know it."""
    if is_counter(name):
        # More firings of a compiler pass are neither good nor bad in themselves.
        return Metric("count", None)
    return METRICS.get(name) or Metric(None, None)


def is_passing(status: str) -> bool:
    """Whether a status is a good one. XFAIL is: the checker got the result that it expected."""
    word = status.lower()
    return word.startswith(("pass", "improved")) or word in ("xfail", "ok", "success")
