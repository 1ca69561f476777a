"""Writes the report's data: a small index, and the points in packs that are opened on demand."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import IO, Any, NamedTuple

import polars as pl

from ... import __version__
from .attention import Attention
from .charted import Charted, chart_details, table_row
from .gaps import Gaps
from .page import compact_json, page, write_index, write_pack

# Enough points for series to share their jobs, and few enough to open in a blink.
_PACK_POINTS = 40_000
_OF_JOB = ["job_id", "commit", "branch", "url", "runner", "runner_type", "gpu", "variant"]


class Tally(NamedTuple):
    series: int
    events: int
    flaky: int
    gaps: int


def write_report(file: IO[bytes], charted: Iterable[Charted], gaps: Gaps, scope: str) -> Tally:
    """`scope` holds the arguments that narrowed the report."""
    rows: list[dict[str, Any]] = []
    attention = Attention()
    with page(file):
        for number, pack in enumerate(_packs(charted)):
            for place, one in enumerate(pack):
                attention.add(len(rows), one.series, one.stats)
                gaps.add(len(rows), one.series)
                rows.append({**table_row(one), "pack": number, "place": place})
            write_pack(file, [compact_json(list(map(chart_details, pack))), *_tables(pack)])
        events, flaky, missing = attention.events(), attention.flakiest(), gaps.found()
        index = {
            "scope": scope,
            "written": datetime.now(UTC),
            "version": __version__,
            "events": events,
            "newest": attention.newest,
            "leftOut": attention.left_out(),
            "flaky": flaky,
            "gaps": missing,
            "series": rows,
        }
        write_index(file, index)
    return Tally(len(rows), len(events), len(flaky), len(missing))


def _packs(charted: Iterable[Charted]) -> Iterator[list[Charted]]:
    pack: list[Charted] = []
    size = 0
    for one in charted:
        pack.append(one)
        size += one.series.points.height
        if size >= _PACK_POINTS:
            yield pack
            pack, size = [], 0
    if pack:
        yield pack


def _tables(pack: Sequence[Charted]) -> list[str]:
    """Three JSON objects of columns: points, jobs, and runs of equal commands.

    A point names its job by position, as a step from the point before.
    """
    points = pl.concat([one.series.points for one in pack], how="diagonal", rechunk=True)
    context = [name for name in _OF_JOB if name in points]
    points = points.with_columns(job=pl.struct(context).hash(), time=pl.col("time").dt.epoch("s"))
    jobs = points.unique("job", keep="first", maintain_order=True).with_row_index("position")
    points = points.join(jobs.select("job", "position", began="time"), on="job", maintain_order="left")
    commands = points["reproduce"].rle().struct.unnest()
    points = points.select(
        "value",
        "status",
        "line",
        step=pl.col("position").diff().fill_null(0),
        after=pl.col("time") - pl.col("began").fill_null(0),
        # A job's lines resemble each other, and compress several times better side by side.
        textByJob=pl.col("text").sort_by("position", maintain_order=True),
    )
    return [_columns(points), _columns(jobs.select("time", *context)), _columns(commands)]


def _columns(frame: pl.DataFrame) -> str:
    stated = (column.implode() for column in frame if column.null_count() < frame.height)
    return pl.DataFrame(stated).write_ndjson().rstrip("\n")
