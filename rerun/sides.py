"""A side is everything that a replicate runs with; a replicate is what one fresh process measured."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..core.config import Config, Pattern
from ..core.flat_keys import flat_keys
from ..core.labels import NO_LABELS, Labels
from ..core.metrics import Direction, describe_metric
from ..core.records import Measurement
from ..core.units import convert
from ..store.workspace import Workspace
from .plans import FIELD_OF_METRIC, Plan, make_plan
from .settings import Settings, combine
from .target import Subject

DEFAULT_TIMEOUT_S = 1800.0


@dataclass(frozen=True, kw_only=True)
class Side:
    """Picklable. Use dataclasses.replace for the same plan in another interpreter or folder."""

    plan: Plan
    python: str | None = None  # None: the interpreter that runs logscan
    env: Mapping[str, str] = field(default_factory=dict, repr=False)  # may hold secrets, so never stored
    folder: str | None = None  # the working folder; a factory's file is relative to it
    timeout_s: float = field(default=DEFAULT_TIMEOUT_S, repr=False)
    deadline: float | None = field(default=None, repr=False)  # of the whole run, by the wall clock
    patterns: tuple[Pattern, ...] = field(default=(), repr=False)  # to read a command's output
    selection: Labels = field(default=NO_LABELS, repr=False)  # picks one of the cases that a command prints
    params: Labels = field(default=NO_LABELS, repr=False)  # of that case
    by_wildcard: bool = field(default=False, repr=False)  # its command serves other models too
    results: str | None = field(default=None, repr=False)  # the file that its command writes
    checkout: str | None = field(default=None, repr=False)  # the top of the checkout that it runs in
    imports: tuple[str, ...] = field(default=(), repr=False)  # the arguments of import_hook.OwnCode


def make_side(subject: Subject, ws: Workspace, *settings: Settings, timeout_s: float | None = None) -> Side:
    given, config = combine(*settings), ws.config
    plan = make_plan(subject, config, given)
    python = given.get("python") and os.path.expanduser(given["python"])
    users = plan.factory or plan.command
    of_suite = bool(plan.command) and plan.command == config.benchmark.run
    home = config.benchmark.folder if of_suite else config.path.parent if users and config.path else None
    folder = given.get("folder") or home
    return Side(
        plan=plan,
        # Not resolved: a virtual environment's interpreter is a link.
        python=os.path.abspath(python) if python and os.sep in python else python or None,
        env=given.get("env", {}),
        folder=os.path.abspath(os.path.expanduser(folder)) if folder else None,
        timeout_s=timeout_s or DEFAULT_TIMEOUT_S,
        patterns=ws.parsers().patterns,
        selection=subject.selection,
        params=flat_keys(subject.point.measurement.labels)["params"] if subject.point else subject.selection,
        by_wildcard=subject.model not in config.models,
        results=config.benchmark.results if of_suite else None,
    )


@dataclass(frozen=True, kw_only=True)
class Replicate:
    eager_ms: float | None = None
    compiled_ms: float | None = None
    speedup: float | None = None
    compile_time_s: float | None = None
    gpu_peak_mem_gb: float | None = None
    cpu_peak_mem_gb: float | None = None
    compression_ratio: float | None = None
    accuracy: str | None = None
    printed: Mapping[str, float] = field(default_factory=dict)  # by a command or the harness, by metric
    directions: Mapping[str, Direction | None] = field(default_factory=dict, repr=False)  # of those
    units: Mapping[str, str] = field(default_factory=dict)  # of those
    rounding_pct: float = field(default=0, repr=False)  # one step of the judged metric's last digit
    counters: Mapping[str, int] = field(default_factory=dict)
    environment: Mapping[str, str] = field(default_factory=dict)  # device, driver and versions
    warnings: tuple[str, ...] = ()
    pid: int | None = None
    measurements: Sequence[Measurement] = field(default=(), repr=False)  # all that a command printed

    @property
    def latency_ms(self) -> float | None:
        return self.compiled_ms or self.eager_ms

    def direction(self, metric: str, config: Config) -> Direction | None:
        known = config.metrics.get(metric) or describe_metric(metric)
        return known.direction or self.directions.get(metric)

    def in_units(self, units: Mapping[str, str]) -> "Replicate":
        """Many tools choose a unit to suit each run's numbers, so the same benchmark's can change."""
        printed, own = dict(self.printed), dict(self.units)
        for metric in own.keys() & units.keys():
            if (value := convert(printed[metric], own[metric], units[metric])) is not None:
                printed[metric], own[metric] = value, units[metric]
        return replace(self, printed=printed, units=own)

    def value(self, metric: str) -> Any:
        """A number, a status for accuracy, or None where it was not measured."""
        if metric in self.printed:
            return self.printed[metric]
        return getattr(self, FIELD_OF_METRIC[metric]) if metric in FIELD_OF_METRIC else None


def metric_of(plan: Plan, replicates: Iterable[Replicate]) -> str | None:
    """The plan's metric or, where it names none, the first that a command printed."""
    return plan.metric or next((metric for replicate in replicates for metric in replicate.printed), None)
