"""This folder's formats. To add one, list it here."""

from ..format import Format
from .genai_perf import GenaiPerf
from .guidellm import Guidellm
from .llama_bench import LlamaBench
from .lm_eval import LmEval
from .mlperf_inference import LoadgenDetail, LoadgenSummary
from .mlperf_training import MlperfTraining
from .sglang_batch import SglangOneBatch, SglangOneBatchServer
from .trtexec import Trtexec
from .trtllm_bench import TrtllmBench
from .vllm_offline import VllmLatency, VllmStartup, VllmThroughput
from .vllm_sglang import ServingBenchmark

FORMATS: tuple[type[Format], ...] = (
    ServingBenchmark,
    SglangOneBatch,
    SglangOneBatchServer,
    VllmLatency,
    VllmThroughput,
    VllmStartup,
    TrtllmBench,
    GenaiPerf,
    Guidellm,
    LmEval,
    LlamaBench,
    Trtexec,
    LoadgenSummary,
    LoadgenDetail,
    MlperfTraining,
)
