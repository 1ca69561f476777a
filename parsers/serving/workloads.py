"""What was asked of a server in a vLLM or SGLang run, and how much of it failed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from ...records import POSITION, Job, Measurement, SeriesKey
from .arguments import Arguments, lengths, workload
from .runs import BenchmarkRun

# Other data sets may hold fewer prompts than were asked for.
_FULL_DATASETS = (None, "random", "random-ids", "sharegpt", "sonnet")
_SPECIAL_TOKENS = 2  # that a tokenizer adds, and that vLLM leaves room for
_OTHER_WORKLOAD = 1.5  # a ratio of mean lengths that another draw of the same prompts does not give

Lengths = tuple[float, ...]  # input and output tokens a request; 0 where unknown


def failures_in(fields: Mapping[str, Any], asked: Arguments) -> int | None:
    """None where the output does not say."""
    if "failed" in fields:
        return int(fields["failed"])
    if isinstance(fields.get("errors"), list):
        return sum(map(bool, fields["errors"]))
    if "num_prompts" in fields and "completed" in fields and asked.get("dataset_name") in _FULL_DATASETS:
        return max(int(fields["num_prompts"]) - int(fields["completed"]), 0)
    return None


def with_workload(run: BenchmarkRun, fields: Mapping[str, Any], asked: Arguments) -> BenchmarkRun:
    """Params are what both text and JSON state. The rest are settings, which either may leave open."""
    if run.suite != "sglang-offline":
        rate = _number(fields.get("request_rate", "inf"))
        run.params["request_rate"] = rate
        if str(concurrency := fields.get("max_concurrency")) not in ("None", "not set"):
            run.params["concurrency"] = _number(concurrency)
        if rate != float("inf") and (burstiness := _number(fields.get("burstiness") or 1)) != 1:
            run.params["burstiness"] = burstiness
    run.settings["backend"] = fields.get("backend")
    if run.suite == "vllm-serve":
        run.settings["input_shape"] = workload(asked) or _fixed_lengths(fields)
        if prompts := fields.get("num_prompts"):
            run.settings["extra_args"] = f"--num-prompts {prompts}"
    elif dataset := asked.get("dataset_name"):
        inputs, outputs = lengths(asked) if dataset != "generated-shared-prefix" else (None, None)
        run.params |= {"dataset": dataset, "input_len": inputs, "output_len": outputs}
        run.settings["input_shape"] = (
            workload(asked) if asked.get("gsp_question_len") and not inputs else None
        )
    return run


def mean_lengths(fields: Mapping[str, Any]) -> Lengths:
    done = int(fields.get("completed") or 0)
    totals = (float(fields.get(f"total_{side}_tokens") or 0) for side in ("input", "output"))
    return tuple(total / done if done else 0 for total in totals)


def number_workloads(runs: Sequence[tuple[Lengths, list[Measurement]]]) -> list[Measurement]:
    """Runs of one name whose lengths differ are no repetitions. Returns a row of each such name."""
    by_name = defaultdict(list)
    for run in runs:
        by_name[SeriesKey.of(Job(), run[1][0])._replace(metric="", unit=None)].append(run)
    numbered = []
    for alike in by_name.values():
        kinds: list[Lengths] = []
        places = []
        for sizes, _ in alike:
            if not any(_are_close(sizes, kind) for kind in kinds):
                kinds.append(sizes)
            places.append(next(n for n, kind in enumerate(kinds, 1) if _are_close(sizes, kind)))
        if len(kinds) > 1:
            numbered.append(alike[places.index(2)][1][0])
            for place, (_, rows) in zip(places, alike, strict=True):
                for row in rows:
                    row.params |= {POSITION: place}
    return numbered


def _are_close(ours: Lengths, theirs: Lengths) -> bool:
    return all(max(a, b) <= _OTHER_WORKLOAD * min(a, b) for a, b in zip(ours, theirs, strict=True) if a and b)


def _number(value: object) -> object:
    """So that 4, 4.0 and "4.00" are one param. SGLang's rate can be the word "trace"."""
    with suppress(ValueError):
        return float(str(value))
    return value


def _fixed_lengths(fields: Mapping[str, Any]) -> str | None:
    """vLLM's JSON does not say what lengths were asked for, but its totals can show that all were alike."""
    done, found = int(fields.get("completed") or 0), []
    if done < 2:
        return None
    for name, slack in (("total_input_tokens", _SPECIAL_TOKENS), ("total_output_tokens", 0)):
        each, rest = divmod(int(fields.get(name) or 0), done)
        if each and not rest:
            found += [n for n in range(each, each + slack + 1) if _is_round(n)][:1]
    return "{}/{}".format(*found) if len(found) == 2 else None


def _is_round(length: int) -> bool:
    return length % 50 == 0 or length % 128 == 0 or length in (1, 10, 16, 32, 64)
