"""What a vLLM or SGLang server was asked to do and what it did, by the keys of the benchmark's JSON."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import dropwhile, takewhile
from typing import Any

from ...core.labels import Labels
from ..format import Line, UnreadableError
from .arguments import ENGINE_DETAILS, LENGTHS, Arguments, asked_lengths, name_in_arguments
from .runs import BenchmarkRun, statistic

_FIELDS = {
    "backend": "backend",
    "model": "model_id",
    "task": "task",
    "successful requests": "completed",
    "failed requests": "failed",
    "traffic request rate": "request_rate",
    "request rate": "request_rate",
    "request rate configured (rps)": "request_rate",
    "maximum request concurrency": "max_concurrency",
    "max request concurrency": "max_concurrency",
    "max reqeuest concurrency": "max_concurrency",  # as SGLang spelt it until 2025
    "burstiness factor": "burstiness",
    "total input tokens": "total_input_tokens",
    "total generated tokens": "total_output_tokens",
    "total generated tokens (retokenized)": "total_output_tokens_retokenized",
    "request throughput (req/s)": "request_throughput",
    "request goodput (req/s)": "request_goodput",
    "input throughput (inputs/s)": "input_sequence_throughput",
    "input token throughput (tok/s)": "input_throughput",
    "output token throughput (tok/s)": "output_throughput",
    "total token throughput (tok/s)": "total_token_throughput",
}
_UNITS = {
    **dict.fromkeys(("request_throughput", "request_goodput"), "req/s"),
    **dict.fromkeys(("input_throughput", "output_throughput", "total_token_throughput"), "tok/s"),
    "input_sequence_throughput": "items/s",
}
_RENAMED = {
    "total_throughput": "total_token_throughput",
    "successful_requests": "completed",
    "request_inthroughput": "request_throughput",  # as vLLM 0.3 spelt it
    "probe_median_e2el_ms": "median_probe_e2el_ms",
    "probe_p99_e2el_ms": "p99_probe_e2el_ms",
}
_STATISTIC = r"(mean|median|p\d+(?:\.\d+)?)"
_PRINTED_LATENCY = re.compile(rf"{_STATISTIC} ([\w .-]+) \(ms\)")
_DIFFUSION_LATENCY = re.compile(rf"latency {_STATISTIC} \(s\)")
_SAVED_LATENCY = re.compile(rf"{_STATISTIC}_(\w+)_(ms|s)")
_ONLY_SGLANG = {"task", "total_output_tokens_retokenized", "mean_e2e_latency_ms", "median_e2e_latency_ms"}
# Other data sets may hold fewer prompts than were asked for.
_FULL_DATASETS = (None, "random", "random-ids", "sharegpt", "sonnet")
_DETAILS = (
    *("dataset_path", "hf_subset", "hf_split", "endpoint", "ignore_eos", "temperature", "random_range_ratio"),
    *("disable_stream", "image_count", "image_resolution", "gsp_num_groups", "gsp_prompts_per_group"),
)
# The server's arguments that are labels, in vLLM's words and in SGLang's. The first two are so even at 1.
_SERVER = (
    *("tensor_parallel_size", "tp_size", "pipeline_parallel_size", "data_parallel_size"),
    *("pp_size", "dp_size", "ep_size", "quantization"),
)
# Metadata that counts repetitions, and metadata that changes from night to night. Neither names a series.
_OF_A_REPETITION = re.compile(r"(?:.*_)?(?:time|timestamp|date|run|id|seed|iteration|number)")
_OF_A_BUILD = re.compile(
    r"(?i)(?:.*_)?(?:commit|sha|hash|rev\w*|ref|branch|version|build|image|host\w*|url|job|pr)"
)
_RAMP_UP = ("ramp_up_strategy", "ramp_up_start_rps", "ramp_up_end_rps")
# Metadata and a sweep's overrides that are labels already.
_NAMED = re.compile(r"request_rate|max_concurrency|burstiness|num_prompts|model|backend|.*(?:in|out)put_len")


def read_results(
    run: BenchmarkRun, fields: Mapping[str, Any], lines: Mapping[str, Line], asked: Arguments
) -> None:
    if run.suite == "vllm-serve" and fields.keys() & _ONLY_SGLANG:
        run.suite = "sglang"
    fields, lines = renamed(fields), renamed(lines)
    none_done = "completed" in fields and int(fields["completed"]) == 0
    for name, value in () if none_done else fields.items():
        if meaning := _metric_and_unit(name):
            run.read(lines[name], meaning[0], value, meaning[1])
    if not (run.figures or none_done):
        raise UnreadableError("it ends before any throughput or latency")
    run.failed_requests = _failures(fields, asked)
    status = "failed_requests" if none_done or run.failed_requests else "pass"
    run.status = lines.get("failed", lines.get("completed", run.line)), status


@lru_cache(maxsize=256)
def _metric_and_unit(key: str) -> tuple[str, str] | None:
    if (latency := _SAVED_LATENCY.fullmatch(key)) and (latency[3] == "ms" or "latency" in key):
        kind, unit = latency[2].replace("e2e_latency", "e2el"), latency[3]
        return f"{statistic(latency[1])}_{kind}" + "_ms" * (unit == "ms"), unit
    return (key, _UNITS[key]) if key in _UNITS else None


def renamed(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {_RENAMED.get(name, name): value for name, value in fields.items()}


@lru_cache(maxsize=256)
def field_named(label: str) -> str | None:
    """The JSON's key for a label in lower case."""
    if latency := _PRINTED_LATENCY.fullmatch(label):
        return f"{latency[1]}_{re.sub('[ -]', '_', latency[2].replace('incl.', 'including'))}_ms"
    if latency := _DIFFUSION_LATENCY.fullmatch(label):
        return f"{latency[1]}_latency_s"
    return _FIELDS.get(label)


def _failures(fields: Mapping[str, Any], asked: Arguments) -> int | None:
    """None where the output does not say."""
    if "failed" in fields:
        return int(fields["failed"])
    if isinstance(fields.get("errors"), list):
        return sum(map(bool, fields["errors"]))
    if "num_prompts" in fields and "completed" in fields and asked.get("dataset_name") in _FULL_DATASETS:
        return max(int(fields["num_prompts"]) - int(fields["completed"]), 0)
    return None


def describe(
    run: BenchmarkRun, fields: Mapping[str, Any], asked: Arguments, server: Mapping[str, Any]
) -> None:
    """Gives the run its labels, details and work. `asked` and `server` are empty where nothing shows them."""
    if run.suite != "sglang-offline":
        run.params |= _traffic(fields)
    dataset = asked.get("dataset_name")
    if run.suite != "vllm-serve":
        run.params |= {"dataset": dataset, "task": fields.get("task")}  # a diffusion model has a task
    else:
        run.settings["input_shape"] = None if dataset == "random" else dataset
        if prompts := fields.get("num_prompts"):
            run.settings["extra_args"] = f"--num-prompts {prompts}"
    run.settings["backend"] = fields.get("backend")
    run.settings["tag"] = run.settings.get("tag") or name_in_arguments(asked)

    found = re.findall(r"'([\w-]+)=([^']*)'", asked.get("metadata", ""))
    pairs = {name.replace("-", "_"): text for name, text in found}
    metadata = {name: text for name, text in pairs.items() if not _is_incidental(name)}
    lasting = Labels({name: text for name, text in metadata.items() if not _OF_A_BUILD.fullmatch(name)})
    lora = re.findall(r"[^][', ]+", asked.get("lora_modules") or asked.get("lora_name") or "")
    run.params |= asked_lengths(pairs | asked) | {
        "label": asked.get("label") or asked.get("tag"),
        "lora": ",".join(lora),
        "metadata": lasting.describe(),
    }
    run.params |= {
        name: server.get(name) for name in _SERVER if name in _SERVER[:2] or str(server.get(name)) != "1"
    }
    run.details |= metadata | {name: asked.get(name) for name in _DETAILS}
    run.details |= {f"server.{name}": server.get(name) for name in (*ENGINE_DETAILS, "arguments")}

    totals = {
        "requests": "completed",
        "input_tokens": "total_input_tokens",
        "output_tokens": "total_output_tokens",
    }
    run.work = {name: float(fields[key]) for name, key in totals.items() if fields.get(key) is not None}
    unstated = {
        "tag backend extra_args": True,
        "label metadata": not asked,
        "dataset input_shape": not dataset,
        "lora": run.is_json or not asked,
        LENGTHS: run.is_json or not dataset,
        " ".join(_SERVER): not server.keys() & _SERVER[:2],
    }
    run.may_omit = " ".join(names for names, is_unstated in unstated.items() if is_unstated)


def saved_metadata(record: Arguments) -> str:
    """vLLM saves `--metadata` between two keys of its own. This lists them as it prints them."""
    if not {"tokenizer_id", "num_prompts", "request_rate"} <= record.keys():
        return ""
    names = list(dropwhile("num_prompts".__ne__, takewhile("request_rate".__ne__, record)))[1:]
    return str([f"{name}={record[name]}" for name in names])


def sweep_overrides(record: Mapping[str, object]) -> str | None:
    """`vllm bench sweep` adds what it varied, such as the server's flags, after the run's number."""
    names = list(dropwhile("run_number".__ne__, record))[1:]
    return " ".join(f"{name}={record[name]}" for name in names if not _NAMED.fullmatch(name)) or None


def _is_incidental(name: str) -> bool:
    return bool(_OF_A_REPETITION.fullmatch(name) or _NAMED.fullmatch(name))


def _traffic(fields: Mapping[str, Any]) -> dict[str, object]:
    rate = _number(fields.get("request_rate", "inf"))
    if fields.get("ramp_up_strategy"):
        rate = "{}:{}-{}".format(*(fields.get(name) for name in _RAMP_UP))
    params = {"request_rate": rate}
    if str(concurrency := fields.get("max_concurrency")) not in ("None", "not set"):
        params["concurrency"] = _number(concurrency)
    if rate != float("inf") and (burstiness := _number(fields.get("burstiness") or 1)) != 1:
        params["burstiness"] = burstiness
    return params


def _number(value: object) -> object:
    """So that 4, 4.0 and "4.00" are one param. SGLang's rate can be the word "trace"."""
    with suppress(ValueError):
        return float(str(value))
    return value
