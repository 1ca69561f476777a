"""Benchmarks of inference servers and runtimes."""

from ..format import Format
from .llama_bench import LlamaBench
from .mlperf_inference import LoadgenDetail, LoadgenSummary
from .mlperf_training import MlperfTraining
from .trtexec import Trtexec
from .vllm_offline import VllmLatency, VllmThroughput
from .vllm_sglang import ServingBenchmark

FORMATS: tuple[type[Format], ...] = (
    ServingBenchmark,
    VllmLatency,
    VllmThroughput,
    LlamaBench,
    Trtexec,
    LoadgenSummary,
    LoadgenDetail,
    MlperfTraining,
)
