"""Writes the report's data: an index, every point's result, and details that are opened on demand."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import IO, Any, NamedTuple

import polars as pl

from ... import __version__
from ...analysis.run_order import RunOrder
from ...core.results import plain
from .attention import Attention
from .charted import Charted, details, index_row
from .columns import PointColumns
from .gaps import Gaps
from .page import compact_json, page, write_pack

# Few enough that a pack's details open in a blink.
_PACK_POINTS = 40_000


class Background(NamedTuple):
    """What the page says beyond its series."""

    scope: str  # the arguments that narrowed the report
    flags: str  # those that `compare` needs to read the same results
    commits: pl.DataFrame  # each commit's place
    files: pl.DataFrame  # for each job_id, the names of its files
    gaps: Gaps
    order: RunOrder


class Tally(NamedTuple):
    series: int
    events: int
    flaky: int
    gaps: int


def write_report(file: IO[bytes], charted: Iterable[Charted], background: Background) -> Tally:
    rows: list[dict[str, Any]] = []
    attention, columns = Attention(), PointColumns()
    with page(file):
        for number, pack in enumerate(_packs(charted)):
            for one in pack:
                row = {**index_row(one), "pack": number}
                attention.add(len(rows), one, row["changes"])
                background.gaps.add(len(rows), one.series)
                rows.append(row)
            results, sources = columns.add([one.points for one in pack])
            write_pack(file, "results", [results])
            write_pack(file, "details", [compact_json(list(map(details, pack))), sources])
        events = attention.events(background.order)
        flaky, gaps = attention.flakiest(), background.gaps.found()
        summary = {
            "scope": background.scope,
            "flags": background.flags,
            "written": datetime.now(UTC),
            "version": __version__,
            "events": events,
            "newest": attention.newest(),
            "leftOut": attention.left_out(),
            "flaky": flaky,
            "gaps": gaps,
        }
        jobs = columns.jobs(background.commits, background.files)
        write_pack(file, "index", [compact_json(plain(summary)), compact_json(rows), jobs])
    return Tally(len(rows), sum(event["urgent"] for event in events), len(flaky), len(gaps))


def _packs(charted: Iterable[Charted]) -> Iterator[list[Charted]]:
    pack: list[Charted] = []
    size = 0
    for one in charted:
        pack.append(one)
        size += one.points.height
        if size >= _PACK_POINTS:
            yield pack
            pack, size = [], 0
    if pack:
        yield pack
