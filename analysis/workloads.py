"""A change of workload within one series' history."""

from collections.abc import Sequence

import polars as pl

from ..core.records import Series, Work
from .environment import Difference
from .failures import ran_together
from .work import WorkChange, work_change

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


def workload_change(
    series: Series, siblings: Sequence[Series], before: slice, after: slice
) -> WorkChange | None:
    """Between the last points before and the first after. `siblings` are the model's series."""
    points = series.points
    if not points.get_column("work").count():
        amounts = {
            WORK_METRICS[one.key.metric]: dict(one.points["job_id", "value"].iter_rows())
            for one in siblings
            if one.key.metric in WORK_METRICS and ran_together(one.key, series.key)
        }
        if not amounts:
            return None
        work = (Work({name: of.get(job) for name, of in amounts.items()}).json for job in points["job_id"])
        points = pl.Series("work", work, pl.String).to_frame()
    return work_change(points[before], points[after].head(_RUNS_A_SIDE))


def as_difference(work: WorkChange) -> Difference:
    return Difference(work.name, f"{work.before:,.0f}", f"{work.after:,.0f}")
