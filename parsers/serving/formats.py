"""This folder's formats. To add one, list it here."""

from ..format import Format
from .llama_bench import LlamaBench
from .mlperf_inference import LoadgenDetail, LoadgenSummary
from .mlperf_training import MlperfTraining
from .sglang_batch import SglangOneBatch
from .trtexec import Trtexec
from .vllm_offline import VllmLatency, VllmThroughput
from .vllm_sglang import ServingBenchmark

FORMATS: tuple[type[Format], ...] = (
    ServingBenchmark,
    SglangOneBatch,
    VllmLatency,
    VllmThroughput,
    LlamaBench,
    Trtexec,
    LoadgenSummary,
    LoadgenDetail,
    MlperfTraining,
)
