"""Points and their jobs as JSON objects of columns. Each job is written once, for all series."""

from collections.abc import Sequence

import polars as pl

from ...core.frames import Stretch, stacked

_OF_JOB = ["job_id", "commit", "branch", "url", "runner", "runner_type", "gpu", "driver", "context"]


class PointColumns:
    def __init__(self) -> None:
        schema = {"job": pl.UInt64, "began": pl.Int64, **dict.fromkeys(_OF_JOB, pl.String)}
        self._jobs = pl.DataFrame(schema=schema)

    def add(self, parts: Sequence[Stretch]) -> tuple[str, str]:
        """The columns that every screen needs, and those that only a series' own does.

        A point names its job by position, as a step from the point before. Its time is `after` its job's
        first, where any differs.
        """
        points = stacked(parts, *_OF_JOB, "time", "value", "status", "line", "samples", "text")
        points = points.with_columns(job=pl.struct(_OF_JOB).hash(), time=pl.col("time").dt.epoch("ms"))
        unseen = points.unique("job", keep="first", maintain_order=True).join(
            self._jobs, on="job", how="anti", maintain_order="left"
        )
        self._jobs = pl.concat([self._jobs, unseen.select("job", pl.col("time").alias("began"), *_OF_JOB)])
        known = self._jobs.select("job", "began").with_row_index("position")
        points = points.join(known, on="job", maintain_order="left")
        position, samples = pl.col("position").cast(pl.Int64), pl.col("samples").list
        results = points.select("value", "status", step=position - position.shift(fill_value=0))
        if points["time"].ne_missing(points["began"]).any():
            results = results.with_columns(after=points["time"] - points["began"].fill_null(0))
        sources = points.select(
            "line",
            samples=samples.len(),
            least=samples.min(),
            most=samples.max(),
            # A job's lines resemble each other, and compress several times better side by side.
            textByJob=pl.col("text").sort_by("position", maintain_order=True),
        )
        return _as_json(results, "after"), _as_json(sources)

    def jobs(self, commits: pl.DataFrame, files: pl.DataFrame) -> str:
        """`commits` gives each commit's `place`, and `files` each job_id's."""
        places = commits.select("commit", pl.col("place").dt.epoch("ms"))
        jobs = self._jobs.drop("job").join(places, on="commit", how="left", maintain_order="left")
        return _as_json(jobs.join(files, on="job_id", how="left", maintain_order="left"))


def _as_json(frame: pl.DataFrame, *needed: str) -> str:
    """Columns of nulls are left out, unless they are `needed`."""
    stated = [column.name for column in frame if column.count() or column.name in needed]
    return frame.select(pl.col(stated).implode()).write_ndjson().rstrip("\n") or "{}"
