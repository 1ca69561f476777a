"""What was asked of a server in a vLLM or SGLang run, and how much of it failed."""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import dropwhile, takewhile
from typing import Any

from .arguments import Arguments
from .lengths import asked_lengths, mean_lengths, shown_lengths
from .runs import BenchmarkRun

# Other data sets may hold fewer prompts than were asked for.
_FULL_DATASETS = (None, "random", "random-ids", "sharegpt", "sonnet")
_DETAILS = (
    *("label", "tag", "dataset_path", "hf_subset", "hf_split", "endpoint", "ignore_eos", "temperature"),
    *("random_range_ratio", "lora_modules", "lora_name", "disable_stream", "image_count", "image_resolution"),
    *("gsp_num_groups", "gsp_prompts_per_group"),
)
_OF_A_REPETITION = re.compile(r"(?:.*_)?(?:time|timestamp|date|run|id|seed|iteration|number)")
_RAMP_UP = ("ramp_up_strategy", "ramp_up_start_rps", "ramp_up_end_rps")
# A sweep's overrides that are in the series' name already.
_NAMED = re.compile(r"request_rate|max_concurrency|burstiness|num_prompts|model|backend|.*(?:in|out)put_len")


def failures_in(fields: Mapping[str, Any], asked: Arguments) -> int | None:
    """None where the output does not say."""
    if "failed" in fields:
        return int(fields["failed"])
    if isinstance(fields.get("errors"), list):
        return sum(map(bool, fields["errors"]))
    if "num_prompts" in fields and "completed" in fields and asked.get("dataset_name") in _FULL_DATASETS:
        return max(int(fields["num_prompts"]) - int(fields["completed"]), 0)
    return None


def describe(run: BenchmarkRun, fields: Mapping[str, Any], asked: Arguments) -> None:
    """Params are what both text and JSON can show. The rest are settings, which either may leave open."""
    if run.suite != "sglang-offline":
        run.params |= _traffic(fields)
    run.settings["backend"] = fields.get("backend")
    run.sizes = mean_lengths(fields)
    dataset = asked.get("dataset_name")
    if run.suite == "vllm-serve":
        run.params |= shown_lengths(run.sizes) | asked_lengths(asked)
        if dataset != "random":
            run.settings["input_shape"] = dataset
        if prompts := fields.get("num_prompts"):
            run.settings["extra_args"] = f"--num-prompts {prompts}"
    else:
        run.params |= {"dataset": dataset, **asked_lengths(asked)} if dataset else shown_lengths(run.sizes)
    if run.suite == "sglang" and "task" in fields:  # of a diffusion model
        run.params["task"] = fields["task"]
    metadata = dict(re.findall(r"'([\w-]+)=([^']*)'", asked.get("metadata", "")))
    run.details |= {name: asked.get(name) for name in _DETAILS} | _lasting(metadata)


def saved_metadata(record: Arguments) -> Arguments:
    """vLLM writes the pairs of `--metadata` between two keys of its own."""
    if not {"tokenizer_id", "num_prompts", "request_rate"} <= record.keys():
        return {}
    names = list(dropwhile("num_prompts".__ne__, takewhile("request_rate".__ne__, record)))[1:]
    return _lasting({name: record[name] for name in names})


def sweep_overrides(record: Arguments) -> str | None:
    """`vllm bench sweep` adds what it varied, such as the server's flags, after the run's number."""
    names = list(dropwhile("run_number".__ne__, record))[1:]
    return " ".join(f"{name}={record[name]}" for name in names if not _NAMED.fullmatch(name)) or None


def _lasting(metadata: Arguments) -> Arguments:
    return {name: value for name, value in metadata.items() if not _OF_A_REPETITION.fullmatch(name)}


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
