"""Reads and analyses the series that a report shows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from ...analysis.changepoints.search import search_batch
from ...analysis.failures import with_implied_passes
from ...analysis.flakiness import assess_all
from ...analysis.series_batches import in_batches
from ...analysis.stats import Subject, describe_all, most_informative_first
from ...analysis.variants import join_replaced_variants
from ...core.progress import Progress
from ...core.records import Series
from ...core.selection import Selection
from ...reports.html.charted import Charted
from ...reports.html.judged import Judged
from ...reports.html.thresholds import advice_for, threshold_of
from ...reports.html.variants import ModelVariants
from ...store.history import History, NothingFoundError
from .gated_metric import gated_metric
from .series_request import SeriesRequest


def charted_series(
    history: History,
    selection: Selection,
    threshold: float | None,
    command: Callable[..., str],
    reruns: Mapping[str, Sequence[Judged]],
    progress: Progress,
) -> Iterator[Charted]:
    """Searches the series as `changes` does, so that the report and that command agree."""
    searched_runs = replace(selection, since=None)
    gated = None
    if threshold is not None:
        chosen = history.series(searched_runs)
        gated = gated_metric(sorted(chosen, key=most_informative_first), threshold)
    request = SeriesRequest(history, replace(searched_runs, summaries=True))
    accuracy: list[Series] = []
    if selection.metric not in (None, "accuracy"):
        (accuracy,) = history.beside(replace(searched_runs, metric="accuracy"))
    variants: dict[Series, ModelVariants] = {}

    def models() -> Iterator[list[Series]]:
        for unjoined in request.read(detail=True):
            unjoined = with_implied_passes(unjoined)
            joined = join_replaced_variants(unjoined)
            of_model = ModelVariants(unjoined, accuracy, command, is_joined=len(joined) < len(unjoined))
            variants.update(dict.fromkeys(joined, of_model))
            yield joined

    done = 0
    for batch in in_batches(models()):
        searches = search_batch(batch, request.wants, request.schedule)
        batch = [one for one in batch if one.series in searches]
        batch.sort(key=lambda one: (one.series.key.model, most_informative_first(one.series)))
        parts = {series: variants[series].of(series) for series in searches}
        advice = advice_for([own[-1].series for own in parts.values()])
        thresholds = [
            threshold if series.key.metric == gated and not series.key.summary else None
            for series, *_ in batch
        ]
        searched = [searches[one.series].searched for one in batch]
        assessed = assess_all([one.series for one in batch], thresholds, searched, request.schedule)
        # The page makes each point's command itself.
        subjects = [
            Subject(one.series, found, given, lambda job_id: "", search=searches[one.series])
            for one, found, given in zip(batch, assessed, thresholds, strict=True)
        ]
        for (series, label, _), stats in zip(batch, describe_all(subjects), strict=True):
            gate = threshold_of(stats, advice.get(parts[series][-1].series))
            own_reruns = reruns.get(series.key.model, ())
            one = Charted(series, label, stats, gate, parts[series], own_reruns, selection.since)
            if one.kept.any():
                yield one
                progress("Charting", done := done + 1, None)
        variants.clear()
    if not done:
        raise NothingFoundError(history.why_nothing(selection))
