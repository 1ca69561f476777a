"""Writes the report's data: an index, every point's result, and details that are opened on demand."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import IO, Any, NamedTuple

import polars as pl

from ... import __version__
from ...analysis.changepoints.events import Event
from ...analysis.run_order import RunOrder
from ...analysis.variants import SETTINGS
from ...core.executors import threads
from ...core.selection import Selection
from ...core.series_key import SOURCE_FIELDS
from ..view import Cell
from .attention import Attention
from .charted import Charted, details, index_row
from .columns import PointColumns
from .gaps import Gaps
from .page import compact_json, page, write_pack

# Few enough that a pack's details open in a blink.
_PACK_POINTS = 40_000
_NO_JOBS = "The store is empty. Fill it with `logscan import` or `logscan fetch`, or try `logscan demo`."
_NOTHING_READ = (
    "The store has jobs, but no result could be read from them, or none names a benchmark. "
    "`logscan discover FILE` lists the numbers in a file, and how to read them."
)


class Background(NamedTuple):
    """What the page says beyond its series."""

    scope: str  # the arguments that narrowed the report
    selection: Selection
    commits: pl.DataFrame  # each commit's place
    files: pl.DataFrame  # for each job_id, the names of its files
    gaps: Gaps
    order: RunOrder
    reruns_of: Callable[[Event], Sequence[tuple[str, Cell]]]


class Tally(NamedTuple):
    series: int
    events: int
    flaky: int
    gaps: int


def write_report(file: IO[bytes], charted: Iterable[Charted], background: Background) -> Tally:
    rows: list[dict[str, Any]] = []
    attention, columns, wanted = Attention(background.gaps), PointColumns(), background.selection
    with page(file), threads(1) as pool:
        for number, pack in enumerate(_packs(charted)):
            packed = pool.submit(columns.add, [one.rows for one in pack])  # Polars works meanwhile
            for one in pack:
                rows.append({**index_row(one), "pack": number})
                attention.add(one, rows[-1])
            results, sources = packed.result()
            write_pack(file, "results", [results])
            write_pack(file, "details", [compact_json(list(map(details, pack))), sources])
        events = attention.events(background.order, background.reruns_of)
        summary = {
            "scope": background.scope,
            "metric": wanted.metric,
            "where": {**wanted.where, **({"branch": wanted.branch} if wanted.branch else {})},
            "partial": bool(wanted.model or wanted.since or wanted.until or wanted.last),
            "pairedAcross": sorted([*SOURCE_FIELDS, *SETTINGS]),
            "mayOmit": [*SOURCE_FIELDS, "unit"],
            "written": datetime.now(UTC),
            "version": __version__,
            "events": events,
            "leftOut": attention.left_out(),
            "whyEmpty": _NOTHING_READ if background.files.height else _NO_JOBS,
            "sections": attention.sections(),
        }
        jobs = columns.jobs(background.commits, background.files)
        write_pack(file, "index", [compact_json(summary), compact_json(rows), jobs])
    gaps = len(background.gaps.stopped()) + len(background.gaps.missing())
    series = sum(not row["summary"] for row in rows) or len(rows)
    return Tally(series, sum(event["urgent"] for event in events), len(attention.flakiest()), gaps)


def _packs(charted: Iterable[Charted]) -> Iterator[list[Charted]]:
    pack: list[Charted] = []
    size = 0
    for one in charted:
        pack.append(one)
        size += one.rows.height
        if size >= _PACK_POINTS:
            yield pack
            pack, size = [], 0
    if pack:
        yield pack
