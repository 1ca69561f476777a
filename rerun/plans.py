"""What would run: each setting given by the user, recovered from the job, or assumed. No torch needed."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from difflib import get_close_matches
from typing import Any

from ..core.config import Config
from ..core.errors import LogscanError
from ..core.records import Measurement
from .pytorch.catalogue import COMPARED_WITH_HARNESS, HARNESS_ONLY, MODELS
from .pytorch.harness import SUITES, find_script, harness_libraries, harness_needs
from .pytorch.harness_rules import FLOAT32_ONLY, HarnessRules
from .pytorch.job_settings import Recovered, recover
from .settings import SETTINGS
from .target import Subject

# The metrics that the worker measures, and the fields of a replicate that hold them.
FIELD_OF_METRIC = {
    "speedup": "speedup",
    "latency_ms": "latency_ms",
    "wall_time_ms": "latency_ms",
    "eager_latency_ms": "eager_ms",
    "compile_time_s": "compile_time_s",
    "frame_compile_time_s": "compile_time_s",
    "gpu_peak_mem_gb": "gpu_peak_mem_gb",
    "cpu_peak_mem_gb": "cpu_peak_mem_gb",
    "compression_ratio": "compression_ratio",
    "accuracy": "accuracy",
}


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A user's command decides its own settings, so they are None in its plan."""

    job_id: str | None
    model: str
    metric: str | None  # None: whichever the command prints first
    device: str | None = None
    mode: str | None = None
    dtype: str | None = None
    batch_size: int | None = None
    backend: str | None = None
    cudagraphs: bool | None = None
    dynamic: str | None = None
    optimizer: str | None = None
    rounds: int | None = None
    inductor: Mapping[str, Any] = field(default_factory=dict)
    sources: Mapping[str, str] = field(default_factory=dict)  # given, recovered, assumed and so on
    not_honoured: tuple[str, ...] = ()  # dropped flags that may change the result
    ignored: tuple[str, ...] = ()  # dropped flags that cannot
    notes: tuple[str, ...] = ()
    factory: str | None = None
    command: str | list[str] | None = None
    suite: str | None = None  # of PyTorch's harness; None for a user's model
    definition: Mapping[str, Any] | None = None  # of a built-in model, as the worker builds it
    libraries: tuple[str, ...] = ()  # the packages that the model needs beside torch
    needs_harness: bool = False
    needs: tuple[str, ...] = ()  # what the harness needs, while no checkout is named
    harness: str | None = None  # the script
    harness_switches: tuple[str, ...] = ()
    harness_batch_file: bool = False  # the harness looks the batch size up in the smoke test's file

    @property
    def library(self) -> str | None:
        """The package that defines a built-in model."""
        built_in = self.model in MODELS and not (self.factory or self.command)
        return MODELS[self.model].library if built_in else None

    @property
    def cold(self) -> bool:
        """Whether each replicate starts from an empty compile cache."""
        return FIELD_OF_METRIC.get(self.metric or "") == "compile_time_s"


def can_plan(model: str, config: Config, measurement: Measurement | None = None) -> bool:
    """Whether the model has a definition, or is known to be one of the harness's."""
    return bool(config.definition(model) or _suite(model, measurement))


def _suite(model: str, measurement: Measurement | None) -> str | None:
    if measurement and measurement.labels.get("suite") in SUITES:
        return measurement.labels["suite"]
    return MODELS[model].suite if model in MODELS else "torchbench" if model in HARNESS_ONLY else None


def make_plan(subject: Subject, config: Config, given: Mapping[str, Any]) -> Plan:
    model, point = subject.model, subject.point
    entry = config.definition(model)
    own = None if "harness" in given else entry
    job_id, commit = (point.job.job_id, point.commit) if point else (None, None)
    if own and own.command:
        unused = (name for name in (*SETTINGS, "inductor") if name in given and name != "device")
        return Plan(
            job_id=job_id,
            model=model,
            metric=subject.metric or own.metric,
            device=given.get("device"),
            command=own.command,
            not_honoured=tuple(map(_flag, unused)),
        )
    suite = None if own else _suite(model, point.measurement if point else None)
    if not (own or suite or "harness" in given):
        raise unknown_model(model, config)
    needs_harness = not own and ("harness" in given or model not in MODELS)
    suite = suite or ("torchbench" if needs_harness else None)
    script = find_script(given["harness"], model, str(suite)) if "harness" in given else None

    metric = subject.metric or (entry.metric if entry else None) or "latency_ms"
    job = recover(point.measurement, FIELD_OF_METRIC.get(metric), needs_harness) if point else Recovered()
    rules = _rules(subject, job) if model in MODELS and not own else None
    smoke = not own and _is_smoke_test(subject, job)
    values, sources = _stated(given=given, recovered=job.settings, configured=asdict(entry) if entry else {})
    on_gpu = values.get("device", "cuda") == "cuda"
    batch_file = job.smoke_batch_file or (smoke and on_gpu and metric != "accuracy")
    values = _assume(values, smoke, batch_file, rules) | values
    inductor = {**job.inductor, **given.get("inductor", {})}
    notes = _reconcile(values, sources, inductor)
    if rules and model in FLOAT32_ONLY and values["dtype"] != "float32":
        notes.append(f"The harness runs {model} in float32, whatever type is asked for.")
        values["dtype"], sources["dtype"] = "float32", "implied"
    if needs_harness and (rules is None or "optimizer" in given):
        values["optimizer"] = None  # the harness chooses it, and has no flag for it
    _check_metric(metric, values, needs_harness)
    built_in = None if needs_harness else rules
    if metric == "frame_compile_time_s" and not needs_harness:
        notes.append("The whole compile time stands in for frame_compile_time_s.")
    dropped = [_flag(name) for name in SETTINGS if name in given and values[name] is None]
    library = MODELS[model].library if rules else None
    return Plan(
        job_id=job_id,
        model=model,
        metric=metric,
        **values,
        inductor=inductor,
        sources={name: sources.get(name, "assumed") for name in SETTINGS if values[name] is not None},
        not_honoured=(*job.not_honoured, *dropped),
        ignored=tuple(job.ignored),
        notes=(*(_caveats(built_in, values) if built_in else ()), *notes),
        factory=own.factory if own else None,
        suite=suite,
        definition=built_in.definition(values, bool(inductor.get("freezing"))) if built_in else None,
        libraries=harness_libraries(model, str(suite)) if needs_harness else (library,) if library else (),
        needs_harness=needs_harness,
        needs=harness_needs(model, str(suite), commit) if needs_harness and not script else (),
        harness=str(script) if script else None,
        harness_switches=tuple(job.switches),
        harness_batch_file=needs_harness and batch_file and values["batch_size"] is None,
    )


def _flag(setting: str) -> str:
    return f"--{setting.replace('_', '-')}"


def unknown_model(name: str, config: Config) -> LogscanError:
    known = [*config.models, *MODELS]
    guess = "".join(f" Did you mean {near}?" for near in get_close_matches(name, known, n=1))
    return LogscanError(
        f"reproduce has no definition of the model {name!r}.{guess} You can:\n"
        '  - give a command for the suite: --run COMMAND, or [benchmark] run = "..." in logscan.toml\n'
        '  - give it a Python factory in logscan.toml: [models.NAME] factory = "file.py:function"\n'
        '  - give it a command whose output logscan reads: [models.NAME] command = "python bench.py"\n'
        "  - run PyTorch's own harness from a checkout: --harness PATH\n"
        f"  - name another model: {', '.join(known)}"
    )


def _stated(**layers: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """Each setting from the first layer that has it, and that layer's name."""
    sources = {
        name: source
        for source, layer in reversed(layers.items())
        for name in SETTINGS
        if layer.get(name) is not None
    }
    return {name: layers[source][name] for name, source in sources.items()}, sources


def _rules(subject: Subject, job: Recovered) -> HarnessRules:
    point = subject.point
    # An accuracy run prints compile times too, and those are of its own small batch.
    as_in_job = subject.metric is None or FIELD_OF_METRIC.get(subject.metric) == "compile_time_s"
    return HarnessRules(
        model=subject.model,
        day=point.time.date() if point and point.time else None,
        accuracy=subject.metric == "accuracy" or (as_in_job and job.accuracy),
        ci=job.ci,
        gpu=point.job.gpu if point else None,
    )


def _is_smoke_test(subject: Subject, job: Recovered) -> bool:
    """The smoke test is assumed, unless the job is known to be of another kind. It trains."""
    if not subject.point:
        return True
    row = subject.point.measurement
    return row.metric == "speedup" and not (
        row.labels.get("backend") or job.from_harness or row.labels.get("mode") == "eval"
    )


def _assume(
    stated: Mapping[str, Any], smoke: bool, batch_file: bool, rules: HarnessRules | None
) -> dict[str, Any]:
    device, mode = stated.get("device", "cuda"), stated.get("mode", "train" if smoke else "eval")
    half = "amp" if rules and MODELS[rules.model].suite == "huggingface" else "float16"
    return {
        "device": device,
        "mode": mode,
        "dtype": half if smoke and device == "cuda" else "float32",
        "batch_size": rules.batch_size(mode, device, batch_file) if rules else None,
        "backend": "inductor",
        "cudagraphs": True,
        "dynamic": "none",
        "optimizer": rules.optimizer(device) if rules else "sgd",
        "rounds": 30,
    }


def _caveats(rules: HarnessRules, values: Mapping[str, Any]) -> Iterator[str]:
    model = rules.model
    if compared := COMPARED_WITH_HARNESS.get(model):
        yield f"The built-in {model} was compared with PyTorch's harness: {compared}."
    else:
        yield f"The built-in {model} was never compared with PyTorch's harness, which --harness runs."
    if difference := MODELS[model].difference:
        yield f"Unlike TorchBench's {model}: {difference}."
    if values["dynamic"] == "batch" and values["batch_size"] > 1 and rules.varies_eager_batch:
        yield "The harness times eager on a batch of a slightly different size. Here both have the same."


def _reconcile(values: dict[str, Any], sources: dict[str, str], inductor: Mapping[str, Any]) -> list[str]:
    """Turns off what the other settings rule out, and says so where it was asked for."""
    notes = []
    if values["mode"] == "eval":
        values["optimizer"] = None
    if values["cudagraphs"] and (values["device"], values["backend"]) != ("cuda", "inductor"):
        if sources.get("cudagraphs") == "given":
            notes.append("CUDA graphs are off: they need the inductor backend on a GPU.")
        values["cudagraphs"], sources["cudagraphs"] = False, "implied"
    if values["dynamic"] == "batch" and values["batch_size"] == 1:
        notes.append("A batch of 1 is always compiled as static.")
    if inductor and values["backend"] != "inductor":
        notes.append(f"Inductor's options have no effect on backend {values['backend']}.")
    return notes


def _check_metric(metric: str, values: Mapping[str, Any], harness: bool) -> None:
    measured = FIELD_OF_METRIC.get(metric)
    if measured is None and not harness:
        raise LogscanError(f"reproduce cannot measure {metric}. Give --metric {', '.join(FIELD_OF_METRIC)}.")
    of_compiler = harness or measured in ("speedup", "compile_time_s", "compression_ratio", "accuracy")
    if values["backend"] == "none" and of_compiler:
        need = "--harness needs a backend" if harness else f"{metric} needs a backend"
        raise LogscanError(f"{need}. Drop --backend none, or time plain eager with --metric latency_ms.")
    if values["device"] == "cpu" and measured in ("gpu_peak_mem_gb", "compression_ratio") and not harness:
        raise LogscanError(f"{metric} needs a GPU. On the CPU, give --metric cpu_peak_mem_gb.")
