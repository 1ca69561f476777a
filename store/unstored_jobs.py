"""Jobs that are not stored, in the form of those that are."""

from collections.abc import Iterable

import polars as pl

from ..core.records import ROWS, JobResults


def rows_of(results: Iterable[JobResults]) -> pl.DataFrame:
    """Jobs and their measurements as ROWS."""
    rows = [(*m.to_row(), *job) for r in results for job in [r.job.to_row()] for m in r.measurements]
    return pl.DataFrame(rows, schema=ROWS, orient="row")
