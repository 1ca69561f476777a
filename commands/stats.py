"""`stats`: the distribution and noise of a model's series."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

from ..core.flag import Flag
from ..rerun.settings import as_flags
from .declaration import Call, command
from .flags import Format, HistoryFlags, Model, StoreFlags, given_in, selection, workspace
from .output import OutputFormat, emit, tell

if TYPE_CHECKING:
    from ..analysis.stats import SeriesStats
    from ..core.results import Results


def _show(
    call: "Call[Results[SeriesStats]]",
    format: Format,
    plot: Annotated[str | None, Flag("Also write one series' chart.", "FILE.svg")] = None,
) -> None:
    from ..reports.stats import stats_view
    from .job_names import with_job_names

    flags = call.arguments
    is_for_people = format in (OutputFormat.table, OutputFormat.markdown)
    if (
        is_for_people
        and flags.get("since")
        and not (plot or any(map(flags.get, ("model", "threshold", "last"))))
    ):
        from ..reports.period import period_view
        from .reading.period import read_period

        ws = workspace(flags)
        emit(period_view(read_period(ws.history(), selection(None, flags), ws.config.gates)), format)
        return
    found = call()
    if plot:
        from ..reports import svg
        from ..store.durable import write_atomically

        drawn = next((one for one in found if one.threshold is not None), found[0])
        write_atomically(Path(plot).expanduser(), svg.plot(drawn))
        others = f", one of {len(found):,} series (--metric and --where choose)" if found[1:] else ""
        tell(f"Wrote the chart of {drawn.model} {drawn.metric} to {plot}{others}.")
    paths = given_in(StoreFlags, flags) if format is OutputFormat.table else {}
    emit(with_job_names(stats_view(found, paths), flags), format)


@command(show=_show)
def stats(
    model: Model = None,
    *,
    threshold: Annotated[float | None, Flag("A floor or ceiling: how often do runs fail it?", "X")] = None,
    **flags: Unpack[HistoryFlags],
) -> "Results[SeriesStats]":
    """Show a model's distribution, noise and suspicious runs, or sum up the store.

    Each series gets a verdict: stable, noisy, bimodal, stepped, drifting, flaky, failing or insufficient.

    Example:
      logscan stats
      logscan stats --since 7d --format markdown
      logscan stats hf_Bert
      logscan stats hf_Bert --metric speedup --last 65 --threshold 1.2
    """
    from ..analysis.changepoints.job_noise import search_apart
    from ..analysis.failures import with_implied_passes
    from ..analysis.flakiness import assess_all
    from ..analysis.stats import SeriesStats, Subject, describe_all, most_informative_first
    from ..analysis.stopped_series import Schedule
    from ..core.results import Results
    from ..rerun.command_line import rerun_command
    from ..store.history import NothingFoundError
    from .reading.gated_metric import check_threshold, gated_metric
    from .reading.series_request import with_parts

    check_threshold(threshold)
    ws, wanted = workspace(flags), selection(model, flags)
    history = ws.history()
    paths = {name: os.fspath(path) for name, path in given_in(StoreFlags, flags).items() if path}
    command = partial(rerun_command, ws, where=flags.get("where"), local_flags=as_flags(paths))
    described = []
    for siblings in history.by_model(replace(with_parts(wanted), summaries=threshold is None)):
        filled = with_implied_passes(siblings)
        chosen = sorted(
            (s for s in filled if wanted.metric in (None, s.key.metric)), key=most_informative_first
        )
        gated = gated_metric(chosen, threshold) if chosen and threshold is not None else None
        described += [(one, threshold if one.key.metric == gated else None, siblings) for one in chosen]
    series, thresholds = [one[0] for one in described], [one[1] for one in described]
    assessed = assess_all(
        series, thresholds, schedule=Schedule(history.jobs, wanted.until), search=search_apart
    )
    if not assessed:
        raise NothingFoundError(history.why_nothing(wanted))
    subjects = [
        Subject(one, own, gate, partial(command, one.key, siblings=siblings), siblings)
        for (one, gate, siblings), own in zip(described, assessed, strict=True)
    ]
    return Results(SeriesStats, describe_all(subjects))
