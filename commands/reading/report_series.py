"""Reads and analyses the series that a report shows."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from ...analysis.changepoints.search import search_batch
from ...analysis.failures import with_implied_passes
from ...analysis.flakiness import assess_all
from ...analysis.series_batches import in_batches
from ...analysis.stats import describe, most_informative_first
from ...analysis.variants import join_replaced_variants, key_at
from ...core.progress import Progress
from ...core.records import Series
from ...core.selection import Selection
from ...reports.html.charted import Charted
from ...reports.html.judged import Judged, read_judged
from ...reports.html.thresholds import advice_for, threshold_of
from ...store.history import History, NothingFoundError
from ...store.reruns import load_reruns
from ...store.workspace import Workspace
from .gated_metric import gated_metric
from .series_request import SeriesRequest

log = logging.getLogger(__name__)


def charted_series(
    ws: Workspace,
    history: History,
    selection: Selection,
    threshold: float | None,
    command: Callable[..., str],
    progress: Progress,
) -> Iterator[Charted]:
    """Searches the series as `changes` does, so that the report and that command agree."""
    searched_runs = replace(selection, since=None)
    gated = None
    if threshold is not None:
        chosen = history.series(searched_runs)
        gated = gated_metric(sorted(chosen, key=most_informative_first), threshold)
    request, reruns = SeriesRequest(history, searched_runs), _reruns_by_model(ws)
    unjoined: dict[str, list[Series]] = {}

    def models() -> Iterator[list[Series]]:
        for variants in request.read(detail=True):
            unjoined[variants[0].key.model] = variants
            yield join_replaced_variants(with_implied_passes(variants))

    done = 0
    for batch in in_batches(models()):
        searches = search_batch(batch, request.wants, request.schedule)
        batch = [one for one in batch if one.series in searches]
        batch.sort(key=lambda one: (one.series.key.model, most_informative_first(one.series)))
        newest = {one.key: one for variants in unjoined.values() for one in variants}
        advice = advice_for([newest[series.key] for series in searches])
        thresholds = [threshold if one.series.key.metric == gated else None for one in batch]
        searched = [searches[one.series].searched for one in batch]
        assessed = assess_all([one.series for one in batch], thresholds, searched, request.schedule)
        for (series, label, _), given, found in zip(batch, thresholds, assessed, strict=True):
            key = series.key
            # The page makes each point's command itself.
            stats = describe(
                series, lambda job_id: "", threshold=given, assessed=found, search=searches[series]
            )
            commands = [
                (at, command(key_at(series, at), siblings=unjoined[key.model])) for at in _starts(series)
            ]
            gate = threshold_of(stats, advice.get(newest[key]))
            one = Charted(series, label, stats, gate, commands, reruns[key.model], selection.since)
            if one.kept.any():
                yield one
                progress("Charting", done := done + 1, None)
        unjoined.clear()
    if not done:
        raise NothingFoundError(history.why_nothing(selection))


def _starts(series: Series) -> Sequence[int]:
    """The first point of each of its variants."""
    if "variant" not in series.points.columns:
        return [0]
    variants = series.points["variant"].to_list()
    return [at for at, variant in enumerate(variants) if not at or variant != variants[at - 1]]


def _reruns_by_model(ws: Workspace) -> Mapping[str, list[Judged]]:
    found = defaultdict(list)
    for record in load_reruns(ws.store):
        if record.get("job_id") and record.get("ci"):
            try:
                found[record["model"]].append(read_judged(record))
            except (KeyError, TypeError):
                log.warning("the record of the re-run %s is damaged, so it is left out.", record.get("id"))
    return found
