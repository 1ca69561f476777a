"""Finds what `reproduce` or `bisect` is asked about: a model by name, or a point of a CI job."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import Any

from ..errors import LogscanError
from ..records import JobResults, Measurement, Progress, Series, SeriesKey, has_own_id
from ..rerun.catalogue import MODELS
from ..rerun.plans import FIELD_OF_METRIC, unknown_model
from ..rerun.target import Subject, locate, most_suspicious
from .jobs import load_job
from .workspace import Workspace

# A job that failed these has no number, but its benchmark can still be run.
_STANDS_FOR = {"run_status": "speedup", "accuracy_check": "accuracy", "memory_check": "compression_ratio"}


def find_subject(
    ws: Workspace,
    target: str,
    model: str | None,
    metric: str | None,
    given: Mapping[str, Any],
    progress: Progress,
) -> Subject:
    """`given` holds the user's settings, which choose among a job's runs of one model."""
    named = target in MODELS or target in ws.config.models
    if named or not _is_job(ws, target):
        if not (named or "harness" in given):
            hint = "no stored job or file has that name either"
            raise LogscanError(f"{unknown_model(target, ws.config)}\n({hint}.)")
        if model not in (None, target):
            raise LogscanError(f"{target} is a model already. --model chooses among the models of a job.")
        return Subject(target, metric)
    return _subject_of_job(ws, load_job(ws, target, keep=True, progress=progress), model, metric, given)


def _is_job(ws: Workspace, target: str) -> bool:
    return bool(
        re.search(r"^[\d-]+$|^[0-9a-f-]{36}$|://|#", target)
        or os.path.exists(target)
        or not has_own_id(target)
        or ws.history().job(target)
    )


def _subject_of_job(
    ws: Workspace, jobs: list[JobResults], model: str | None, metric: str | None, given: Mapping[str, Any]
) -> Subject:
    def is_command(name: str) -> bool:
        return name in ws.config.models and ws.config.models[name].command is not None

    def can_run(measurement: Measurement) -> bool:
        return "harness" in given or measurement.model in MODELS or measurement.model in ws.config.models

    repeats: dict[tuple[int, SeriesKey], list[Measurement]] = defaultdict(list)
    for n, results in enumerate(jobs):
        for m in results.measurements:
            if m.model:
                repeats[n, SeriesKey.of(results.job, m)].append(m)
    name = f"job {jobs[0].job.job_id}" if jobs else "that file"
    keys = [(n, key) for n, key in repeats if model in (None, key.model)]
    if not keys:
        held = ", ".join(sorted({key.model for _, key in repeats}))
        raise LogscanError(
            f"{name} has no results for {model}. It has: {held}."
            if held
            else f"{name} printed no benchmark results. To run a model anyway: logscan reproduce MODEL."
        )

    def fitness(key: SeriesKey) -> tuple[int, ...]:
        measurable = key.metric in FIELD_OF_METRIC or key.metric in _STANDS_FOR or is_command(key.model)
        alike = sum(given.get(name, ...) == value for name, value in key._asdict().items())
        return key.metric == metric, measurable, alike

    best = max(fitness(key) for _, key in keys)
    keys = [(n, key) for n, key in keys if fitness(key) == best]
    history = ws.history()
    stored = set(history.models())

    @cache
    def series_of(model: str) -> list[Series]:
        return history.series(model) if model in stored else []

    points = [locate(jobs[n].job, repeats[n, key], series_of(key.model)) for n, key in keys]
    point = most_suspicious(points, can_run)
    chosen = point.measurement
    assert chosen.model is not None
    if not can_run(chosen) and (
        others := sorted({str(p.measurement.model) for p in points if can_run(p.measurement)})
    ):
        hint = f"It is the most suspicious of {name}; --model can choose {', '.join(others)}"
        raise LogscanError(f"{unknown_model(chosen.model, ws.config)}\n({hint}.)")
    wanted = _STANDS_FOR.get(metric or chosen.metric, metric or chosen.metric)
    if metric is None and given.get("backend") == "none" and wanted == "speedup":
        wanted = "latency_ms"
    return Subject(chosen.model, wanted, point if wanted == chosen.metric else point.without_value())
