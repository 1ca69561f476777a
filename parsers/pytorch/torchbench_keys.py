"""TorchBench's names for its results, each of which packs a model, its settings and a metric."""

import re

from ..scan import Fields
from .harness_flags import read_batch_size, read_flags
from .runs import dtype_of, extra_args

_METRICS = {
    "latency": "latency_ms",
    "latencies": "latency_ms",
    "cmem": "cpu_peak_mem_gb",
    "cpu_peak_mem": "cpu_peak_mem_gb",
    "gmem": "gpu_peak_mem_gb",
    "gpu_peak_mem": "gpu_peak_mem_gb",
    "pt2_compilation_time": "compile_time_s",
    "pt2_graph_breaks": "graph_breaks",
}
_TEST_NAME = re.compile(r"test_(train|eval)\[(.+?)-(cpu|cuda|xpu|mps|hpu)(?:-([^\]]+))?\]")
_SPELT_OUT = re.compile(r"model=([^,]+), test=(\w+), device=(\w+), bs=(\w+), extra_args=(.*), metric=(.+)")
_DASHED = re.compile(r"(.+?)[-_](train|eval)(?:-([^_]+))?_(\w+)")


def metric_of(name: str) -> str:
    return _METRICS.get(name, name)


def read_test_name(name: str) -> tuple[str, Fields] | None:
    """`test_eval[BERT_pytorch-cuda-eager]`, whose last part is optional."""
    found = _TEST_NAME.fullmatch(name)
    return (found[2], {"mode": found[1], "device": found[3], "backend": found[4]}) if found else None


def read_key(key: str) -> tuple[str | None, str, Fields]:
    """A userbenchmark's key as model, metric and fields. One of no known shape is the metric's name."""
    name, _, metric = key.rpartition("]_")
    if test := read_test_name(name + "]"):
        return test[0], metric_of(metric), test[1]
    if found := _SPELT_OUT.fullmatch(key):
        model, mode, device, batch, arguments, metric = found.groups()
        # A default batch size is not stated, so it would fit the series of any other.
        fields = read_arguments(arguments + (f" --bs {batch}" if batch != "None" else ""))
        stated = {name: text for name, text in {"mode": mode, "device": device}.items() if text != "None"}
        return model, metric_of(metric), fields | stated | {"batch_size": read_batch_size(batch)}
    if found := _DASHED.fullmatch(key):
        return found[1], metric_of(found[4]), {"mode": found[2], "backend": found[3]}
    return None, key, {}


def read_arguments(text: str) -> Fields:
    """A model's extra arguments, printed as words or as a Python list."""
    flags = read_flags(re.findall(r"[^\s\[\]',]+", text))
    given = dict(flags)
    return {
        "backend": given.get("--torchdynamo") or given.get("--backend") or "eager",
        "dtype": dtype_of(given.get("--precision")) or "",
        "extra_args": extra_args(flags, ("--torchdynamo", "--backend", "--precision")),
    }
