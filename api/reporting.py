"""`report`: the stored history as one offline page."""

import logging
import shlex
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import polars as pl

from ..analysis.failures import with_implied_passes
from ..analysis.stats import describe, most_informative_first
from ..analysis.variants import join_replaced_variants, labels
from ..records import Progress, Series, no_progress
from ..reports.html.charted import Charted
from ..reports.html.contents import write_report
from ..reports.html.gaps import Gaps
from ..reports.html.judged import Judged, read_judged
from ..reports.html.thresholds import threshold_of
from ..rerun.settings import as_flags
from ..store.conditions import OF_JOBS, rows_meet
from ..store.durable import replacing
from ..store.history import NothingFoundError
from ..store.reruns import load_reruns
from . import inventory
from .rerun_command import rerun_command
from .selection import with_parts
from .stats import check_threshold, gated_metric
from .workspace import PathLike, Workspace

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Report:
    """Where the page is, and how much it lists."""

    path: Path
    series: int
    events: int  # of regressions, and of changes where nobody said which way is better
    flaky: int
    gaps: int


def report(
    output: PathLike,
    model: str | None = None,
    *,
    metric: str | None = None,
    last: int | None = None,
    threshold: float | None = None,
    where: Mapping[str, str] | None = None,
    store: PathLike | None = None,
    config: PathLike | None = None,
    progress: Progress = no_progress,
) -> Report:
    """Writes one self-contained HTML page: what needs attention, and a chart of each series. "-" is stdout.

    `threshold` is drawn on the metric that it is meant for, and the advised threshold on the others.
    """
    check_threshold(threshold)
    ws = Workspace(store, config)
    history = ws.history()
    if not history.models():
        raise NothingFoundError(history.why_nothing())
    gated = None
    if threshold is not None:
        gated = gated_metric(
            sorted(history.series(model, metric=metric, last=last, where=where), key=most_informative_first),
            threshold,
        )
    reruns = _reruns_by_model(ws)

    command = partial(rerun_command, ws, job="JOB", where=where, store=store, config=config)

    def charted() -> Iterator[Charted]:
        done = 0
        models = history.by_model(model, metric=with_parts(metric), last=last, where=where, detail=True)
        for variants in models:
            newest = {one.key: one for one in variants}
            joined = join_replaced_variants(_with_commands(with_implied_passes(variants), command))
            named = zip(joined, labels(joined), strict=True)
            for series, label in sorted(named, key=lambda pair: most_informative_first(pair[0])):
                if metric in (None, series.key.metric):
                    given = threshold if series.key.metric == gated else None
                    # The page makes each point's command itself.
                    stats = describe(series, lambda job_id: "", threshold=given, siblings=joined)
                    gate = threshold_of(stats, newest[series.key])
                    yield Charted(series, label, stats, gate, reruns[series.key.model])
                    progress("Charting", done := done + 1, None)
        if not done:
            raise NothingFoundError(history.why_nothing(model, metric, where))

    jobs = inventory.list(jobs=True, store=store, config=config)
    jobs = jobs.filter(rows_meet(jobs, {name: v for name, v in (where or {}).items() if name in OF_JOBS}))
    gaps = Gaps(jobs, narrowed=bool(model or metric or where), recent=last is not None)
    scope = [model] if model else []
    scope += as_flags({"metric": metric, "last": last, "threshold": threshold})
    scope += [word for pair in (where or {}).items() for word in ("--where", "=".join(pair))]
    path = Path(output).expanduser()
    with nullcontext(sys.stdout.buffer) if str(output) == "-" else replacing(path) as file:
        tally = write_report(file, charted(), gaps, shlex.join(scope))
        file.flush()
    return Report(path, *tally)


def _with_commands(variants: Sequence[Series], command: Callable[..., str]) -> list[Series]:
    """Each point gains its own variant's `reproduce` command, for the job JOB, and keeps it when joined."""

    def column(one: Series) -> pl.Series:
        text = command(one.key, siblings=variants)
        return pl.Series("reproduce", [text]).new_from_index(0, one.points.height)

    return [replace(one, points=one.points.hstack([column(one)])) for one in variants]


def _reruns_by_model(ws: Workspace) -> Mapping[str, list[Judged]]:
    found = defaultdict(list)
    for record in load_reruns(ws.store):
        if record.get("job_id") and record.get("ci"):
            try:
                found[record["model"]].append(read_judged(record))
            except (KeyError, TypeError):
                log.warning("the record of the re-run %s is damaged, so it is left out.", record.get("id"))
    return found
