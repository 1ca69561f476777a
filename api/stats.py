"""`stats`: the distribution and noise of a model's series."""

import logging
import math
import os
import shlex
from collections.abc import Callable, Mapping, Sequence

from ..analysis.stats import SeriesStats, describe, most_informative_first
from ..analysis.variants import differing_fields
from ..errors import LogscanError
from ..records import Series
from ..rerun.settings import CHOICES, as_flags
from ..store.history import NothingFoundError
from .changes import with_parts
from .workspace import PathLike, Workspace

log = logging.getLogger(__name__)

# Without --metric, a threshold is taken for a metric whose median is within this factor of it.
_PLAUSIBLE_FACTOR = 2


def stats(
    model: str,
    *,
    metric: str | None = None,
    last: int | None = None,
    threshold: float | None = None,
    where: Mapping[str, str] | None = None,
    store: PathLike | None = None,
    config: PathLike | None = None,
) -> list[SeriesStats]:
    """The distribution, verdict and suspicious points of each of a model's series, the most telling first."""
    check_threshold(threshold)
    history = Workspace(store, config).history()
    siblings = history.series(model, metric=with_parts(metric), last=last, where=where)
    chosen = sorted((one for one in siblings if metric in (None, one.key.metric)), key=most_informative_first)
    if not chosen:
        raise NothingFoundError(history.why_nothing(model, metric, where))
    gated = None if threshold is None else gated_metric(chosen, threshold)
    return [
        describe(
            series,
            reproduce_command(series, siblings, store, config),
            threshold=threshold if series.key.metric == gated else None,
            siblings=siblings,
        )
        for series in chosen
    ]


def reproduce_command(
    series: Series, siblings: Sequence[Series], store: PathLike | None, config: PathLike | None
) -> Callable[[str], str]:
    """Gives, for a job's id, the command that re-runs its point of this series."""
    key = series.key

    def command(job_id: str) -> str:
        # A metric that reproduce cannot measure is named too, so that it says so and measures no other.
        metric = None if key.metric in ("speedup", "run_status") else key.metric
        options: dict[str, object] = {"model": key.model, "metric": metric}
        for name in differing_fields([other.key for other in siblings if other.key.metric == key.metric]):
            value = getattr(key, name)
            if name in ("batch_size", "backend") or value in CHOICES.get(name, ()):
                options[name] = None if value == "" else value
        options |= {"store": store and os.fspath(store), "config": config and os.fspath(config)}
        flags = as_flags(options)
        # A table's job id may look like a flag.
        words = [*flags, "--", job_id] if job_id.startswith("-") else [job_id, *flags]
        return shlex.join(["logscan", "reproduce", *words])

    return command


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not math.isfinite(threshold):
        raise LogscanError(f"--threshold must be a finite number, not {threshold}.")


def gated_metric(series: Sequence[Series], threshold: float) -> str:
    """The one metric that a threshold is meant for."""
    medians = [(one.key.metric, one.points["value"].median()) for one in series]
    numeric = [(metric, median) for metric, median in medians if isinstance(median, float)]
    names = list(dict.fromkeys(metric for metric, _ in numeric))
    if not names:
        raise LogscanError("--threshold is for numbers, and these series hold only statuses. Leave it out.")
    if len(names) == 1:
        return names[0]
    for metric, median in numeric:
        if median and 1 / _PLAUSIBLE_FACTOR <= threshold / median <= _PLAUSIBLE_FACTOR:
            log.info("The threshold is applied to %s. --metric chooses another.", metric)
            return metric
    log.warning(
        "the threshold is far from every metric's values, so it is applied to %s. --metric chooses another.",
        names[0],
    )
    return names[0]
