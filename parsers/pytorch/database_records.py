"""PyTorch's benchmark database records, schema v3. Where a tool prints text too, they join its series."""

import re
import shlex
from collections.abc import Mapping
from contextlib import nullcontext
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Literal

from ...core.flat_keys import USUAL_LABELS
from ...core.labels import Labels
from ...core.metrics import METRICS, Direction
from ...core.records import Job, Measurement
from ...core.units import direction_of, unit_in_name, unit_named
from ..format import Format, Line, document
from ..serving.arguments import name_in_arguments, name_in_file
from .harness_csv import COLUMNS, PLACEHOLDER
from .harness_flags import Run, dtype_of, harness_run
from .operator_benchmark import case_named

_MODES = {"training": "train", "inference": "eval"}
# `extra_info` is free-form. These names describe a run or a machine, and so do not tell cases apart.
_NOT_PARAMS = re.compile(
    r"(?:^|_)(?:description|device|arch|time|timestamp|date|path|dir|file|url|sha|commit|branch|version|id|"
    r"seed|host|port|config|output|type|name|info)$|^is_dynamic$"
)
_OF_RUN = re.compile(r"(?:job|workflow|runner|git|github|commit)_|run_(?:id|attempt|number)$")
# Those that may choose the case all the same, and so keep namesakes apart.
_MAY_CHOOSE = re.compile(r"(?:^|_)(?:description|device|arch|version|id|config|type|name|info)$")
# vLLM and SGLang put all their arguments in `args`. These choose the case.
_ARGUMENTS = (
    *("tensor_parallel_size", "pipeline_parallel_size", "request_rate", "max_concurrency", "batch_size"),
    *("input_len", "output_len", "random_input_len", "random_output_len", "dataset_name", "quantization"),
)
_PHONE = re.compile(r"(?i)ios|ipados|android")
_WITH_UNIT = re.compile(r"(.+?)[ _]?\((.+)\)")

_SCRIPTS = {"torchbench": "torchbench.py", "huggingface": "huggingface.py", "timm_models": "timm_models.py"}
# The arguments that take a value, have no default, and so were given if they are set.
_WITH_VALUE = (
    *("device", "backend", "only", "output", "tag", "batch_size", "batch_size_file", "threads"),
    *("inductor_compile_mode", "inductor_config", "quantization", "amp_dtype"),
)
# In an accuracy run the harness sets these itself.
_SET_FOR_ACCURACY = ("batch_size", "use_eval_mode", "cosine")


class DatabaseRecords(Format):
    may_omit = "device mode backend dtype"
    name, version = "pytorch-v3", 3

    def start(self) -> None:
        self._first_job: str | None = None
        self._failed: set[object] = set()

    @document("benchmark", "model", "metric", has='"benchmark_values"')
    def record(self, line: Line, record: dict[str, Any]) -> None:
        part = " ".join(str(record[name]) for name in ("job_id", "head_sha") if record.get(name))
        self._first_job = part if self._first_job is None else self._first_job
        # An export of the database holds many jobs.
        with nullcontext() if part == self._first_job else self.other_job(part, Job()):
            runner = (record.get("runners") or [{}])[0]
            self._state_job(record, runner)
            # One job can drive several phones, and each is then a case. Other runners' names change.
            phone = runner.get("name") if _PHONE.match(str(runner.get("type"))) else None
            details = _details(record) | {"runner_name": runner.get("name")}
            for one, shape, place in _cases_in(record):
                if row := self._read(line, one):
                    row.labels |= Labels({"shape": shape, "runner_name": phone})
                    row.details = Labels(details | {"input": place and f"{place:04}"}).describe() or None

    def _state_job(self, record: Mapping[str, Any], runner: Mapping[str, Any]) -> None:
        stamp = record.get("timestamp")  # in seconds or milliseconds
        self.state(
            commit=record.get("head_sha") or None,
            branch=str(record.get("head_branch") or "").removeprefix("refs/heads/") or None,
            time=datetime.fromtimestamp(stamp / 1000 if stamp > 1e11 else stamp, UTC) if stamp else None,
            gpu=runner.get("gpu_info") or None,
            context={
                "runner_name": runner.get("name"),
                "runner_kind": runner.get("type"),
                "cpu": runner.get("cpu_info"),
            },
        )

    def _read(self, line: Line, record: Mapping[str, Any]) -> Measurement | None:
        benchmark, model, metric = record["benchmark"], record["model"], record["metric"]
        extra = benchmark.get("extra_info") or {}
        values = metric.get("benchmark_values") or metric["extra_info"]["benchmark_values"]
        status = values[0] if isinstance(values[0], str) else None
        described: dict[str, Any] = {"samples": None if status else list(map(float, values))}
        if benchmark["name"] == "TorchInductor" and "performance" in extra:
            return self._of_harness(line, record, status or described["samples"][0])
        name, unit, direction = _metric_of(metric, str(benchmark["name"]))
        if benchmark["name"] == "pr_time_benchmarks":
            return self.add(line, model["name"], name, status, suite=None, **described)
        described |= {"unit": unit, "direction": direction}
        if "operator benchmark" in benchmark["name"].lower():
            case, settings = case_named(model["name"], backward=benchmark.get("mode") == "training")
            backend = "compile" if str(extra.get("use_compile")).lower() == "true" else "eager"
            described["unit"] = "KiB" if unit == "KB" else unit
            return self.add(
                line, case, name.replace(" ", "_"), status, backend=backend, **settings, **described
            )
        # vLLM's CI compiles each case in several ways, which only its test's name tells apart.
        arguments = extra.get("args")
        test = name_in_arguments(arguments) if isinstance(arguments, dict) else None
        return self.add(
            line,
            str(model["name"]),
            name,
            status,
            suite=str(benchmark["name"]),
            mode=_MODES.get(benchmark.get("mode"), benchmark.get("mode") or None),
            dtype=dtype_of(str(benchmark.get("dtype") or "").removeprefix("torch.")),
            backend=model.get("backend") or None,
            device=extra.get("device") or None,
            tag=test or name_in_file(self.file_name),
            params=_params(extra)
            | _params(model.get("extra_info"))
            | {"method": (metric.get("extra_info") or {}).get("method")},
            **described,
        )

    def _of_harness(self, line: Line, record: Mapping[str, Any], result: float | str) -> Measurement | None:
        """As the harness's CSV gives it."""
        run, model, column = _run_from_settings(record), record["model"]["name"], record["metric"]["name"]
        name = COLUMNS.get(column, column)
        case = model, str(run.fields)
        if column in ("speedup", "accuracy"):
            self._failed.discard(case)
            if result == 0 or (column == "speedup" and isinstance(result, str)):
                self._failed.add(case)  # its other columns are zeros
                name, result = PLACEHOLDER[0], result or PLACEHOLDER[1]
        elif column not in COLUMNS or case in self._failed:
            return None
        return self.add(line, model, name, result, may_omit=USUAL_LABELS, **run.fields_for(name, {}))


def _details(record: Mapping[str, Any]) -> dict[str, object]:
    return {
        name: value
        for part in ("benchmark", "model")
        for name, value in (record[part].get("extra_info") or {}).items()
        if not isinstance(value, dict) and _role_of(name) == "detail"
    }


def _cases_in(record: Mapping[str, Any]) -> list[tuple[Mapping[str, Any], object, int | None]]:
    """Records of one case each, with its shape or else its place.

    Values are repetitions, but Helion's are one for each input shape, which only newer records list.
    """
    metric, shapes = record["metric"], record.get("shape")
    values = metric.get("benchmark_values") or ()
    singles = ({**record, "metric": {**metric, "benchmark_values": [value]}} for value in values)
    if isinstance(shapes, list) and len(shapes) == len(values) > 0:
        return [(one, shape, None) for one, shape in zip(singles, shapes, strict=True)]
    if str(record["benchmark"]["name"]).startswith("Helion") and len(values) > 1:
        return [(one, None, place) for place, one in enumerate(singles, 1)]
    return [(record, None, None)]


def _metric_of(metric: Mapping[str, Any], benchmark: str) -> tuple[str, str | None, Direction | None]:
    """The schema has no unit or direction, so the name has to tell."""
    name = str(metric["name"])
    if name in METRICS:
        return name, *METRICS[name]
    stated = metric.get("unit") or (metric.get("extra_info") or {}).get("unit")
    if not stated and (parts := _WITH_UNIT.fullmatch(name)) and unit_named(parts[2]):
        stated = parts[2]
    if not stated and name == "latency" and benchmark.startswith("vLLM"):
        stated = "s"
    known = unit_named(stated) if stated else unit_in_name(name)
    unit = stated if metric.get("unit") or not known else known.name
    return name, unit, direction_of(name, unit)


def _params(extra: Mapping[str, Any] | None) -> dict[str, object]:
    if not extra:
        return {}
    arguments = extra.get("args")
    chosen = {name: arguments.get(name) for name in _ARGUMENTS} if isinstance(arguments, dict) else {}
    chosen |= {
        name: value for name, value in extra.items() if _role_of(name) == "param" and _is_setting(value)
    }
    return {name: value for name, value in chosen.items() if value not in (None, "")}


@lru_cache(maxsize=1024)
def _role_of(name: str) -> Literal["param", "detail"] | None:
    if _OF_RUN.match(name):
        return None
    return "detail" if _MAY_CHOOSE.search(name) else None if _NOT_PARAMS.search(name) else "param"


def _is_setting(value: object) -> bool:
    # A fraction with many digits was measured, and would start a new series in every run.
    is_measured = isinstance(value, float) and value % 1 > 0 and float(f"{value:.5g}") != value
    return not (is_measured or isinstance(value, dict))


def _run_from_settings(record: Mapping[str, Any]) -> Run:
    """The dynamo harness saves its parsed arguments in each record. This turns them back into its command."""
    settings = record["benchmark"]["extra_info"]
    origin = (record["model"].get("origins") or [""])[0]
    words = [_SCRIPTS.get(origin, "harness")]
    for name, value in settings.items():
        flag = "--" + name.replace("_", "-")
        if settings.get("accuracy") and name in _SET_FOR_ACCURACY:
            continue
        if value is True:
            words.append(flag)
        elif value and name in _WITH_VALUE:
            words += [f"{flag}={one}" for one in (value if isinstance(value, list) else [value])]
    return harness_run(shlex.join(words))
