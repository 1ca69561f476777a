"""The metrics that logscan knows, each with its unit and its better direction."""

import re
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

# Usual names, as whole words. The first line that matches counts, so an error rate is not taken for a rate.
_USUAL_NAMES: list[tuple[str, Direction | None]] = [
    (r"(higher|more) is better", "higher"),
    (r"(lower|less) is better", "lower"),
    # Settings, spreads and clocks are named after results, but are none.
    (
        r"(batch|world|block|chunk|vocab|hidden|group|page|sample|step|pool|window|parallel) size|realtime"
        r"|real time factor|loss scale|(learning|request|sampl\w+|dropout) rate|time ?(stamp|out|limit)"
        r"|(start|end) time$|stderr|std|stdev|stddev|(std|standard) (err|error|deviation)|free|available",
        None,
    ),
    (r"speed ?up|savings?|saved|compression|reduction", "higher"),
    (
        r"loss(es)?|errors?|err|fail(ed|ures?)|drop(ped)?|miss(es)?|perplexity|ppl|nll|bpb|bits per byte"
        r"|cross entropy|logloss|[wc]er|r?mse|mae|mape|fid|(time|latency|[mun]?s|secs?|seconds) per",
        "lower",
    ),
    (
        r"\w*(throughput|goodput|bandwidth|flops?)|tput|thpt|bw|speed|per (s|sec|second)|[qrtfiws]ps|iops"
        r"|[gm]bps|[mh]fu|efficiency|(hit|pass|success|win|acceptance) rate",
        "higher",
    ),
    (
        r"latenc(y|ies)|lat|\w*time|duration|elapsed|took|overhead|slowdown|delay|cost|ttft|tpot|itl|e2el",
        "lower",
    ),
    (
        r"acc(uracy)?\d*|top ?[15]|f1|precision|recall|auc|auroc|m ?ap\d*|m? ?iou|bleu|rouge\w*|exact match"
        r"|pass \d+|ndcg|mrr|psnr|ssim|score|reward|coverage",
        "higher",
    ),
    (r"mem(ory)?|rss|vram|size|allocs|allocations|instruction count", "lower"),
]


def words_of(name: str) -> str:
    """In lower case, with single spaces: CurrSamplesPerSec gives "curr samples per sec"."""
    return re.sub(r"[\W_]+|(?<=[a-z]{2})(?=[A-Z])", " ", name).lower().strip()


def direction_in_name(name: str) -> Direction | None:
    words = words_of(name[:200])
    return next((way for names, way in _USUAL_NAMES if re.search(rf"\b(?:{names})\b", words)), None)


@lru_cache(maxsize=4096)
def is_counter(name: str) -> bool:
    """Whether a metric counts a compiler pass's firings."""
    return name.startswith("counter.")


@lru_cache(maxsize=4096)
def is_explanatory(name: str) -> bool:
    """Whether a metric only helps to read others, as a counter or a standard error does."""
    return is_counter(name) or name.endswith("_stderr")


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
