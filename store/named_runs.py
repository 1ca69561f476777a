"""Runs that the user named, in the form of stored ones, so that the same code makes series of both."""

import logging
from collections.abc import Sequence

import polars as pl

from ..core.config import Config
from ..core.records import JOBS, MEASUREMENTS, JobResults
from ..core.series_key import SOURCE_FIELDS
from .duplicates import NAMED
from .renames import with_new_names

log = logging.getLogger(__name__)


class NamedRuns:
    def __init__(self, groups: Sequence[Sequence[JobResults]], config: Config) -> None:
        """Each group is a side, numbered from 1."""
        runs = [(side, run) for side, group in enumerate(groups, 1) for run in group]
        jobs = [(*run.job.to_row(), side) for side, run in runs]
        rows = [run.rows.with_columns(job=pl.lit(n, pl.UInt32)) for n, (_, run) in enumerate(runs)]
        self.jobs = with_new_names(
            pl.DataFrame(jobs, {**JOBS, "side": pl.Int32}, orient="row"), config.renamed
        )
        self._rows = pl.concat([pl.DataFrame(schema={**MEASUREMENTS, "job": pl.UInt32}), *rows])
        self._rows = with_new_names(self._rows.with_columns(pl.col("model").fill_null("")), config.renamed)
        self.has_statuses = self._rows["status"].count() > 0
        self.models: list[str] = self._rows["model"].unique().to_list()
        for decision in (decision for decision in config.excluded if decision.job in self.jobs["job_id"]):
            message = "job %s is excluded (%s), and is used only because you named it."
            log.warning(message, decision.job, decision.reason)

    def added_to(
        self, rows: pl.DataFrame, jobs: pl.DataFrame, wanted: pl.Expr
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Stored rows and jobs, followed by these runs and their wanted rows."""
        own = self._rows.filter(wanted)
        if own.is_empty():
            return rows, jobs
        # Each run counts as one file.
        own = own.hstack(self.jobs.select(SOURCE_FIELDS)[own["job"]]).with_columns(
            entry="job",
            file="job",
            job=pl.col("job") + jobs.height,
            row=pl.int_range(pl.len()) + rows.height,
            rank=NAMED,
            copies=1,
            **dict.fromkeys(("made_up", "is_table", "result_file", "uploaded"), False),
        )
        own_jobs = self.jobs.with_row_index("job", jobs.height).with_columns(stored_at=None)
        return _appended(rows, own), _appended(jobs, own_jobs)


def _appended(frame: pl.DataFrame, more: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([frame, more.select(frame.columns).cast(frame.schema)])
