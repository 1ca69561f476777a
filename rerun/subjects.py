"""Finds what `reproduce` or `bisect` is asked about: models by name, or points of a CI job."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from ..analysis.gates.pairing import by_model
from ..core.config import matches
from ..core.errors import LogscanError, first_few
from ..core.flat_keys import flat_keys
from ..core.labels import Labels
from ..core.progress import Progress
from ..core.records import Job, JobResults, Measurement, Measurements, Series, has_own_id
from ..core.selection import JOB_FIELDS, Selection, look_up, meets, plain_name
from ..core.series_key import SeriesKey
from ..store.ingest.options import InputOptions
from ..store.job_lookup import load_job
from ..store.workspace import Workspace
from .plans import FIELD_OF_METRIC, can_plan, unknown_model
from .pytorch.catalogue import MODELS
from .settings import SETTINGS
from .target import STANDS_FOR, CiPoint, Subject, locate, metric_to_run, most_suspicious

_Results = dict[tuple[int, SeriesKey], Measurement]  # by the job's position in its file


def find_subjects(
    ws: Workspace,
    target: str | None,
    models: Sequence[str],
    metric: str | None,
    where: Mapping[str, str],
    given: Mapping[str, Any],
    progress: Progress,
) -> tuple[list[Subject], bool]:
    """The benchmarks to run, and whether several were asked for, by a wildcard or a list.

    `given` holds the user's settings, which choose among a job's runs of one model.
    """
    Selection.of(where=where)  # raises if `where` is malformed
    if target is None or not _is_job(ws, target):
        if target is not None and set(models) - {target}:
            raise LogscanError(f"{target} is a model already. To run several, give --model for each.")
        return _named(ws, [target] if target else models, metric, where, given)
    nameless = models[0] if len(models) == 1 and not _is_wildcard(models[0]) else None
    jobs = load_job(ws, target, keep=True, options=InputOptions.of({}, model=nameless), progress=progress)
    name = f"job {jobs[0].job.job_id}" if jobs else "that file"
    named = pl.coalesce("model", pl.lit(nameless, pl.String))
    jobs = [replace(one, measurements=Measurements(one.rows.with_columns(named))) for one in jobs]
    printed = (model for one in jobs for model in one.rows["model"].unique() if model)
    held = sorted({ws.config.renamed.model.get(model, model) for model in printed})
    if not held:
        raise LogscanError(
            f"{name} printed no results with a model's name. If its lines name none, add --model NAME. "
            "To run a model anyway: logscan reproduce MODEL."
        )
    for model in models:
        if not _expand(model, held):
            raise LogscanError(f"{name} has no results for {model}. It has: {first_few(sorted(held), 20)}.")
    chosen = {found for model in models for found in _expand(model, held)} or set(held)
    series, *of_jobs = ws.history().beside(Selection(model=sorted(chosen)), *([one] for one in jobs))
    stored, results = by_model(series), _results(of_jobs)
    results = _meeting({at: rows for at, rows in results.items() if at[1].model in chosen}, jobs, where, name)
    several = len(set(models)) > 1 or any(model not in held for model in models)
    points = _points(ws, jobs, results, stored, metric, given, several)
    if not several:
        _check_runnable(ws, points, given, name)
    return [_subject(ws, point, metric, given) for point in points[: None if several else 1]], several


def _is_job(ws: Workspace, target: str) -> bool:
    if target in MODELS or target in ws.config.models:
        return False
    return bool(
        re.search(r"^[\d-]+$|^[0-9a-f-]{36}$|://|#[\w-]+$", target)
        or os.path.exists(target)
        or not has_own_id(target)
        or ws.history().job(target)
    )


def _is_wildcard(name: str) -> bool:
    return "*" in name or "?" in name


def _expand(wanted: str, names: Sequence[str]) -> list[str]:
    return [wanted] if wanted in names else [name for name in names if matches(name, wanted)]


def _can_run(ws: Workspace, model: str, given: Mapping[str, Any]) -> bool:
    return "harness" in given or model in MODELS or ws.config.definition(model) is not None


def _named(
    ws: Workspace,
    names: Sequence[str],
    metric: str | None,
    where: Mapping[str, str],
    given: Mapping[str, Any],
) -> tuple[list[Subject], bool]:
    """Models without a job. `where` then gives the params of a user's command."""
    if not names:
        raise LogscanError("name a job or a model, as in `logscan reproduce hf_Bert`.")
    found: list[str] = []
    for name in names:
        if _is_wildcard(name):
            known = [*(n for n in ws.config.models if not _is_wildcard(n)), *MODELS, *ws.history().models()]
            some = [model for model in _expand(name, known) if _can_run(ws, model, given)]
        else:
            some = [name] if "harness" in given or can_plan(name, ws.config) else []
        if not some:
            hint = "no stored job or file has that name either"
            raise LogscanError(f"{unknown_model(name, ws.config)}\n({hint}.)")
        found += some
    for model in found if where else ():
        if not ((own := ws.config.definition(model)) and own.command):
            options = [f"--{name.replace('_', '-')} {where[name]}" for name in where if name in SETTINGS]
            raise LogscanError(
                f"--where chooses among the results of a job or a command, and {model} is neither. "
                f"Name a job{', or give ' + ' '.join(options) if options else ''}."
            )
    subjects = [Subject(model, metric, selection=Labels(where)) for model in dict.fromkeys(found)]
    return subjects, len(set(names)) > 1 or names[0] not in found


def _results(of_jobs: Sequence[Sequence[Series]]) -> _Results:
    """One result for each series, named and in the unit that the history has."""
    found = {}
    for n, series in enumerate(of_jobs):
        for one in series:
            point, key = one.points.row(0, named=True), one.key
            stated = {name: point[name] for name in ("value", "status", "command", "line", "time")}
            row = Measurement(key.model, key.metric, unit=key.unit, direction=one.direction, **stated)
            found[n, key] = replace(row, labels=key.labels, may_omit=" ".join(key.may_omit))
    return dict(sorted(found.items(), key=lambda item: (item[0][0], item[1].line or 0)))


def _meeting(results: _Results, jobs: Sequence[JobResults], where: Mapping[str, str], name: str) -> _Results:
    """The results that meet --where. One that omits a named label counts only if none states it."""
    kept: _Results = {}
    for lenient in (False, True):
        exact = {(key.model, key.metric) for _, key in kept}
        kept |= {
            (n, key): rows
            for (n, key), rows in results.items()
            if (key.model, key.metric) not in exact and _meets(jobs[n].job, key, where, lenient)
        }
    if not kept:
        held = sorted({key.describe(key.labels) or "no settings" for _, key in results})
        raise LogscanError(
            f"no result of {name} meets --where {' and '.join(map('='.join, where.items()))}. "
            f"It has: {first_few(held, 10)}."
        )
    return kept


def _meets(job: Job, key: SeriesKey, where: Mapping[str, str], lenient: bool) -> bool:
    stated = {
        **job.context,
        **{name: getattr(job, name) for name in JOB_FIELDS},
        "unit": key.unit,
        **key.stated(),
    }
    unknown = key.may_omit.difference(key.labels) if lenient else ()
    return all(
        plain_name(name) in unknown or meets(name, look_up(stated, name), str(wanted))
        for name, wanted in where.items()
    )


def _points(
    ws: Workspace,
    jobs: Sequence[JobResults],
    results: _Results,
    stored: Mapping[str, Sequence[Series]],
    metric: str | None,
    given: Mapping[str, Any],
    several: bool,
) -> list[CiPoint]:
    """The most suspicious first. For `several`: one for each model and params, in the job's order."""

    def fitness(key: SeriesKey) -> tuple[int, ...]:
        own = ws.config.definition(key.model)
        measurable = key.metric in FIELD_OF_METRIC or key.metric in STANDS_FOR or bool(own and own.command)
        alike = sum(given.get(name, ...) == value for name, value in flat_keys(key.labels).items())
        return key.metric == metric, measurable, alike

    def ranked(some: Sequence[tuple[int, SeriesKey]]) -> list[CiPoint]:
        best = max(fitness(key) for _, key in some)
        points = [
            locate(jobs[n].job, results[n, key], stored.get(key.model, ()))
            for n, key in some
            if fitness(key) == best
        ]
        return most_suspicious(points, lambda m: _can_run(ws, str(m.model), given))

    overall = ranked(list(results))
    if not several:
        return overall
    metric = metric or overall[0].measurement.metric  # a mean over the suite needs one metric
    cases = defaultdict(list)
    for n, key in results:
        cases[key.model, flat_keys(key.labels)["params"]].append((n, key))
    return [ranked(some)[0] for some in cases.values()]


def _check_runnable(ws: Workspace, points: Sequence[CiPoint], given: Mapping[str, Any], name: str) -> None:
    models = list(dict.fromkeys(str(point.measurement.model) for point in points))
    others = sorted(model for model in models if _can_run(ws, model, given))
    if others and not (models[0] in others or can_plan(models[0], ws.config, points[0].measurement)):
        hint = f"It is the most suspicious of {name}; --model can choose {first_few(others, 20)}"
        raise LogscanError(f"{unknown_model(models[0], ws.config)}\n({hint}.)")


def _subject(ws: Workspace, point: CiPoint, metric: str | None, given: Mapping[str, Any]) -> Subject:
    row = point.measurement
    assert row.model is not None
    wanted = metric_to_run(row.model, metric or row.metric, ws.config)
    if metric is None and given.get("backend") == "none" and wanted == "speedup":
        wanted = "latency_ms"
    point = point if wanted == row.metric else point.without_value()
    return Subject(row.model, wanted, point, Labels(row.labels))
