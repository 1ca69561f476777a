"""What would run: each setting given by the user, recovered from the job, or assumed. No torch needed.

Nothing from a log is run. A recovered value is a number, or one of a list of known words.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from difflib import get_close_matches
from typing import Any

from ..config import Config, UserModel
from ..errors import LogscanError
from ..parsers.pytorch.harness_flags import (
    CONTEXT_FLAGS,
    SETTING_FLAGS,
    base_name,
    read_batch_size,
    read_command,
)
from ..records import Measurement
from .catalogue import KEPT_SGD, MODELS
from .harness import PASSED_SWITCHES, SPECIAL_BACKENDS, find_script
from .settings import CHOICES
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
SETTINGS = (
    "device",
    "mode",
    "dtype",
    "batch_size",
    "backend",
    "cudagraphs",
    "dynamic",
    "optimizer",
    "rounds",
)
_BACKENDS = ("inductor", "eager", "aot_eager", "aot_eager_decomp_partition", "cudagraphs")
_SMOKE_BATCH_FILE = "torchbench_models_list.txt"
_ADAM_SINCE = datetime(2023, 12, 19, tzinfo=UTC)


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
    not_honoured: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    factory: str | None = None
    command: str | list[str] | None = None
    harness: str | None = None  # the script
    harness_switches: tuple[str, ...] = ()

    @property
    def library(self) -> str | None:
        """The package that defines a built-in model."""
        built_in = self.model in MODELS and not (self.factory or self.command)
        return MODELS[self.model].library if built_in else None

    @property
    def cold(self) -> bool:
        """Whether each replicate starts from an empty compile cache."""
        return FIELD_OF_METRIC.get(self.metric or "") == "compile_time_s"


def make_plan(subject: Subject, config: Config, given: Mapping[str, Any]) -> Plan:
    own = config.definition(subject.model)
    measurement = subject.point.measurement if subject.point else None
    job_id = subject.point.job.job_id if subject.point else None
    suite = measurement.suite if measurement else None
    script = find_script(given["harness"], subject.model, suite) if "harness" in given else None
    if own and own.command and not script:
        unused = (name for name in (*SETTINGS, "inductor") if name in given and name != "device")
        return Plan(
            job_id=job_id,
            model=subject.model,
            metric=subject.metric or own.metric,
            device=given.get("device"),
            command=own.command,
            not_honoured=tuple(f"--{name.replace('_', '-')}" for name in unused),
        )
    if not (own or script or subject.model in MODELS):
        raise unknown_model(subject.model, config)

    recovered, not_honoured = _recover(measurement, bool(script)) if measurement else ({}, [])
    layers = {
        "given": given,
        "recovered": recovered,
        "configured": asdict(own) if own else {},
    }
    stated = {
        name: (layer[name], source)
        for source, layer in reversed(layers.items())
        for name in SETTINGS
        if layer.get(name) is not None
    }
    values = {name: value for name, (value, _) in stated.items()}
    values = _assume(subject, own, values) | values
    sources = {name: stated[name][1] if name in stated else "assumed" for name in SETTINGS}
    inductor = {**recovered.get("inductor", {}), **given.get("inductor", {})}
    notes = _reconcile(values, sources, inductor)
    if subject.model in MODELS and not (own or script):
        notes.append(f"Unlike TorchBench's {subject.model}: {MODELS[subject.model].difference}.")
    if script and "optimizer" in given:
        not_honoured.append("--optimizer")
    metric = subject.metric or (own.metric if own else None) or "latency_ms"
    _check_metric(metric, values, bool(script))
    if metric == "frame_compile_time_s" and not script:
        notes.append("The whole compile time stands in for frame_compile_time_s.")
    return Plan(
        job_id=job_id,
        model=subject.model,
        metric=metric,
        **values,
        inductor=inductor,
        sources={name: source for name, source in sources.items() if values[name] is not None},
        not_honoured=tuple(not_honoured),
        notes=tuple(notes),
        factory=own.factory if own and not script else None,
        harness=str(script) if script else None,
        harness_switches=recovered.get("switches", ()),
    )


def unknown_model(name: str, config: Config) -> LogscanError:
    known = [*config.models, *MODELS]
    guess = "".join(f" Did you mean {near}?" for near in get_close_matches(name, known, n=1))
    return LogscanError(
        f"reproduce has no definition of the model {name!r}.{guess} You can:\n"
        '  - give it a Python factory in logscan.toml: [models.NAME] factory = "file.py:function"\n'
        '  - give it a command whose output logscan reads: [models.NAME] command = "python bench.py"\n'
        "  - run PyTorch's own harness from a checkout: --harness PATH\n"
        f"  - name another model: {', '.join(known)}"
    )


def _recover(measurement: Measurement, harness: bool) -> tuple[dict[str, Any], list[str]]:
    """The settings that the job states, and its flags that cannot be honoured."""
    command = read_command(measurement.command or "")
    found: dict[str, Any] = {}
    if command.suite:  # the harness's own defaults hold where no flag says otherwise
        found = {"mode": "eval", "dtype": "float32", "cudagraphs": True, "dynamic": "none", "rounds": 30}
    for source in (command, measurement):
        found |= {
            name: value for name in SETTINGS if (value := getattr(source, name, None)) not in (None, "")
        }
    if found.get("backend") == "eager" and not command.suite and measurement.metric != "speedup":
        found["backend"] = "none"  # outside the harness, the word means no compiler at all

    allowed = CHOICES | {"backend": (*_BACKENDS, "none", *(SPECIAL_BACKENDS if harness else ()))}
    refused = [name for name in found if name in allowed and found[name] not in allowed[name]]
    values = {name: found.pop(name) for name in refused}
    left = [SPECIAL_BACKENDS.get(value) or f"--{name} {value}" for name, value in values.items()]
    for flag, value in command.flags if command.suite else ():
        if flag == "--repeat":
            found["rounds"] = read_batch_size(value)
        elif harness and flag in PASSED_SWITCHES:
            found["switches"] = (*found.get("switches", ()), flag)
        elif flag == "--freezing":
            found["inductor"] = {"freezing": True}
        elif flag == "--batch-size-file":
            if "batch_size" not in found and base_name(value or "") != _SMOKE_BATCH_FILE:
                left.append(f"{flag} {value}")
        elif flag not in SETTING_FLAGS | CONTEXT_FLAGS | {"--accuracy", "--cold-start-latency"}:
            left.append(f"{flag} {value or ''}".strip())
    if not command.suite:
        left += filter(None, [measurement.extra_args, measurement.input_shape, measurement.tag])
    return found, left


def _assume(subject: Subject, own: UserModel | None, stated: Mapping[str, Any]) -> dict[str, Any]:
    """The smoke test's settings, unless the job is known to be of another kind."""
    point = subject.point
    command = read_command((point.measurement.command if point else None) or "")
    bare = not point or (point.measurement.metric == "speedup" and not point.measurement.backend)
    # The smoke test trains, so a job that says `eval` is of another kind.
    smoke = bare and not own and not command.suite and not (point and point.measurement.mode == "eval")
    gpu = stated.get("device", "cuda") == "cuda"
    mode = stated.get("mode", "train" if smoke else "eval")
    batch_size = None
    if (definition := MODELS.get(subject.model)) and not own:
        from_file = (smoke and gpu) or base_name(command.batch_size_file or "") == _SMOKE_BATCH_FILE
        batch_size = (from_file and definition.smoke_batch) or definition.batch[mode == "eval"]
    optimizer = "sgd"
    if point and point.time and point.time >= _ADAM_SINCE and not own:
        optimizer = "uncompiled-sgd" if subject.model in KEPT_SGD else "adam"
    return {
        "device": "cuda",
        "mode": mode,
        "dtype": "float16" if smoke and gpu else "float32",
        "batch_size": batch_size,
        "backend": "inductor",
        "cudagraphs": True,
        "dynamic": "none",
        "optimizer": optimizer,
        "rounds": 30,
    }


def _reconcile(values: dict[str, Any], sources: dict[str, str], inductor: Mapping[str, Any]) -> list[str]:
    """Turns off what the other settings rule out, and says so where it was asked for."""
    notes = []
    if values["mode"] == "eval":
        values["optimizer"] = None
    if values["cudagraphs"] and (values["device"], values["backend"]) != ("cuda", "inductor"):
        if sources["cudagraphs"] == "given":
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
