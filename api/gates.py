"""threshold, check and compare."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from ..analysis.gates.check import CheckResult, check_job
from ..analysis.gates.comparison import Comparison, compare_sides
from ..analysis.gates.thresholds import Advice, advise
from ..errors import LogscanError
from ..metrics import is_counter
from ..records import JobResults, Series
from .compare_inputs import Sides, is_local, series_of_jobs
from .decisions import warn_of_idle_decisions
from .jobs import load_job
from .workspace import PathLike, Workspace, reference_to

log = logging.getLogger(__name__)


def threshold(
    model: str | None = None,
    *,
    metric: str | None = None,
    current: float | None = None,
    false_alarm_rate: float | str = 0.01,
    last: int | None = None,
    where: Mapping[str, str] | None = None,
    store: PathLike | None = None,
    config: PathLike | None = None,
) -> list[Advice]:
    """Advises a floor or ceiling for each series, with a backtest and a judgement of the `current` gate.

    `false_alarm_rate` is a fraction, or text such as "1%". Muted series count only if their model is named.
    """
    rate = _fraction(false_alarm_rate)
    if current is not None and not math.isfinite(current):
        raise LogscanError(f"--current must be a number, not {current}.")
    found: list[Advice] = []
    ws = Workspace(store, config)
    history = ws.history()
    warn_of_idle_decisions(ws.config, history)
    for kin in history.by_model(model, metric=metric, last=last, where=where):
        gated = [s for s in kin if s.points["value"].count() and (metric or not is_counter(s.key.metric))]
        if not model and any(one.muted for one in gated):
            log.info("Muted series are left out. Name a model to see its own.")
            gated = [one for one in gated if not one.muted]
        meant = _metric_nearest(gated, current)
        found += [advise(one, rate, current if one.key.metric == meant else None) for one in gated]
    if not found:
        raise LogscanError(
            f"{model or 'the store'} has no numbers to gate, only statuses, counters or muted series. "
            "`logscan check` gates statuses."
        )
    return found


def _metric_nearest(series: Sequence[Series], value: float | None) -> str | None:
    """The metric that this gate is meant for: a floor of 1.2 says nothing of a 40 s compile time."""
    if value is None or not series:
        return None

    def distance(one: Series) -> float:
        level = float(np.median(one.points["value"].drop_nulls().tail(10)))
        return abs(level - value) / (abs(level) + abs(value) or 1)

    nearest = min(series, key=distance).key.metric
    if any(one.key.metric != nearest for one in series):
        log.info("--current is taken as a gate on %s, the nearest in size. --metric names another.", nearest)
    return nearest


def check(
    job: PathLike | int,
    *,
    model: str | None = None,
    metric: str | None = None,
    false_alarm_rate: float | str = 0.01,
    where: Mapping[str, str] | None = None,
    store: PathLike | None = None,
    config: PathLike | None = None,
) -> list[CheckResult]:
    """Judges a log, or a job by its id or URL, against its history, worst first. Stores nothing.

    `false_alarm_rate` is for the whole job. `where` limits the baseline. `model` names nameless results.
    """
    rate, reference, ws = _fraction(false_alarm_rate), reference_to(job), Workspace(store, config)
    results = _one_run(load_job(ws, reference, model=model), reference)
    history = ws.history()
    run = [one for one in series_of_jobs(ws, [results], metric, where or {}) if one.key.model]
    stored = history.job(str(results.job.job_id))
    ours = stored.filled_from(results.job) if stored else results.job
    # A local log that the store does not hold is the newest run, whatever its clock said.
    logged = min((m.time for m in results.measurements if m.time), default=None)
    start = (ours.run_time or logged or ours.time) if stored or not is_local(reference) else None
    namesakes = history.jobs().filter(pl.col("name") == ours.name)["job_id"].to_list() if ours.name else []
    # A log with no results is judged only to name the models that its job used to have.
    series = history.series(metric=metric, where=where) if run or namesakes else []
    checked = check_job(replace(results, job=ours), run, series, rate, start=start, namesakes=namesakes)
    if not run and not any(result.finding for result in checked):
        raise LogscanError(_why_nothing(results, reference))
    return checked


def _one_run(jobs: Sequence[JobResults], reference: str) -> JobResults:
    jobs = [one for one in jobs if one.measurements] or jobs[:1]
    if not jobs:
        raise LogscanError(f"{reference} holds no log. Name a log file, a job id or a job's URL.")
    if len(jobs) > 1:
        raise LogscanError(
            f"{reference} holds {len(jobs):,} runs, and check judges one. Name one, or use compare."
        )
    return jobs[0]


def _why_nothing(results: JobResults, reference: str) -> str:
    if not results.measurements:
        return (
            f"{reference} has no benchmark results, so it cannot pass. If the benchmark did run, "
            "add a pattern for its format to logscan.toml."
        )
    if not any(m.model for m in results.measurements):
        return f"the results in {reference} name no model, so they have no history. Name it with --model."
    return f"no result in {reference} meets --metric and --where. See `logscan parse`."


def compare(
    before: PathLike | int,
    after: PathLike | int | None = None,
    *,
    metric: str | None = None,
    where: Mapping[str, str] | None = None,
    store: PathLike | None = None,
    config: PathLike | None = None,
) -> Comparison:
    """Compares two logs, jobs, commits or time ranges ("FROM..TO"). Stores nothing.

    Without `after`, `before` is a file that holds both sides, as a bisection's JSON does.
    """
    sides = Sides(Workspace(store, config), metric, where or {})
    if after is None:
        old, new = sides.read_both(reference_to(before))
    else:
        old, new = sides.read(reference_to(before)), sides.read(reference_to(after))
    return compare_sides(old, new, sides.others(old, new))


def _fraction(rate: float | str) -> float:
    text = str(rate).strip()
    try:
        fraction = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        fraction = math.nan
    if not 1e-6 <= fraction < 0.5:
        raise LogscanError(
            f"--false-alarm-rate must be a fraction from 0.000001 to under 0.5, not {text}. "
            "For one run in a hundred, write 0.01 or 1%."
        )
    return fraction
