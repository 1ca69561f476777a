"""A change of workload, within one series' history or between two sides."""

import re
from collections.abc import Mapping, Sequence

from ..core.records import Series, Work
from ..core.series_key import SeriesKey
from ..core.units import factor
from .environment import Difference
from .failures import ran_together
from .fitting import has_number
from .work import WorkChange, work_change, written

FAR_LESS_WORK = "far less work"
_RUNS_A_SIDE = 10
# A table holds its work as metrics of their own.
WORK_METRICS = {
    **dict.fromkeys(
        ["output_tokens", "total_output_tokens", "generated_tokens", "total_generated_tokens"],
        "output_tokens",
    ),
    **dict.fromkeys(["input_tokens", "total_input_tokens"], "input_tokens"),
}
_BYTES = "bytes_per_iteration"
# In these tools the rate is the bytes that a benchmark declares for an iteration, divided by its time.
_BYTE_RATES = {"go": "throughput", "cargo-bench": "throughput", "google-benchmark": "bytes_per_second"}
# A lower rate, in B/s, is printed with too few digits to give the bytes.
_LEAST_RATES = {"go": 0.5e6, "cargo-bench": 50e6}
# The metrics from which a benchmark's work can be read or worked out.
_WORK_SOURCES = {*WORK_METRICS, *_BYTE_RATES.values(), "time", "cpu_time"}


def workload_change(
    series: Series, siblings: Sequence[Series], before: slice, after: slice
) -> WorkChange | None:
    """Between the last points before and the first after. `siblings` are the model's series."""
    work = _work_of(series, siblings)
    return _credible(work_change(work[before], work[after][:_RUNS_A_SIDE]))


def workload_between(
    old: Series, old_siblings: Sequence[Series], new: Series, new_siblings: Sequence[Series]
) -> WorkChange | None:
    return _credible(work_change(_work_of(old, old_siblings), _work_of(new, new_siblings)))


def _credible(change: WorkChange | None) -> WorkChange | None:
    """Bytes are worked out from two results, so they must not excuse a regression in either."""
    return None if change and change.name == _BYTES and not change.is_far_less else change


def _work_of(series: Series, siblings: Sequence[Series]) -> list[str | None]:
    """Each point's work, as it states it or as the benchmark's other metrics do. Empty if none does."""
    if series.rows.stated("work"):
        return series.rows.values("work")
    sources = (one for one in siblings if one.key.metric in _WORK_SOURCES)
    own = {one.key.metric: one for one in sources if ran_together(one.key, series.key)}
    amounts = {WORK_METRICS[name]: by_job(one) for name, one in own.items() if name in WORK_METRICS}
    amounts |= _bytes_per_iteration(series.key, own)
    if not amounts:
        return []
    jobs = series.rows.values("job_id")
    return [Work({name: of.get(job) for name, of in amounts.items()}).json for job in jobs]


def _bytes_per_iteration(key: SeriesKey, own: Mapping[str, Series]) -> dict[str, dict[str, float]]:
    suite = key.labels.get("suite", "")
    rate, least = own.get(_BYTE_RATES.get(suite, "")), _LEAST_RATES.get(suite, 0)
    # Google Benchmark divides by the CPU time, unless the name says that it uses another.
    is_by_cpu = "cpu_time" in own and not re.search("/(?:real|manual)_time", key.model)
    time = own.get("cpu_time" if is_by_cpu else "time")
    if not (rate and time and factor(rate.key.unit, "B/s") and factor(time.key.unit, "s")):
        return {}
    rates, times = by_job(rate.in_unit("B/s")), by_job(time.in_unit("s"))
    usable = (job for job in times if times[job] and (rates.get(job) or 0) > least)
    return {_BYTES: {job: rates[job] * times[job] for job in usable}}


def by_job(series: Series) -> dict[str, float]:
    numbers = series.rows.where(has_number)
    return dict(zip(numbers.values("job_id"), numbers.values("value"), strict=True))


def as_difference(work: WorkChange) -> Difference:
    return Difference(work.name, written(work.before), written(work.after))
