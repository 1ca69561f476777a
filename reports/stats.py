"""What `stats` says."""

import math
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from ..analysis.causes import Factor, Group
from ..analysis.fitting import SUSPICIOUS_DEVIATIONS
from ..analysis.stats import SeriesStats, Suspicious
from ..analysis.stopped_series import moments
from ..analysis.variants import key_labels
from ..analysis.verdicts import MIN_POINTS_FOR_VERDICT
from ..core.series_key import differing_names
from ..core.units import fitting_unit
from ..rerun.settings import as_flags
from . import charts
from .changes import in_a_sentence
from .flakiness import VERDICT_TONES
from .names import series_name, series_table
from .view import Block, Cell, Facts, Heading, Paragraph, Span, Table, Verbatim, View, filled_columns
from .wording import amount, count, minute, number, percent, share

_MOST_IN_FULL = 4
_MOST_PAGES = 8
_MOST_SUSPICIOUS = 10
_MOST_LISTED = 5
_FEWEST_TO_CHART = 5
_MOST_LINES = 40


def stats_view(found: Sequence[SeriesStats], flags: Mapping[str, object] | None = None) -> View:
    """A few series get a page each, and many a line. `flags` go into the command that shows one in full."""
    if len({one.model for one in found}) > 1:
        return View(found, list(_summary(found, flags or {})))
    leading = next((one.metric for one in found if one.threshold is not None), found[0].metric)
    in_full = [one for one in found if len(found) <= _MOST_IN_FULL or one.metric == leading]
    if len(in_full) > _MOST_PAGES:
        return View(found, list(_summary(found, flags or {})))
    blocks = [block for one in in_full for block in _page(one)]
    if len(in_full) < len(found):
        blocks.append(Heading("Other series (--metric shows one in full)"))
        blocks += _overview([one for one in found if one.metric != leading], with_model=False)
    return View(found, blocks)


def explain_verdict(stats: SeriesStats) -> str:
    """Why the series got its verdict, in a clause."""
    if stats.verdict == "insufficient":
        if stats.n >= MIN_POINTS_FOR_VERDICT:
            return "one flip, too near the start of the series to tell a flake from a fix"
        return f"{count(stats.n, 'run')}; a verdict needs {MIN_POINTS_FOR_VERDICT}"
    if stats.verdict == "flaky":
        return "runs fail now and then"
    if stats.verdict == "failing":
        return _how_it_fails(stats)
    if stats.verdict == "stopped":
        return "other jobs have run since, without this result"
    if stats.verdict in ("stepped", "drifting"):
        return f"{count(len(stats.changes), 'lasting change')}"
    if stats.detail.fit is None:
        return "it always passes" if stats.verdict == "stable" else "it flips between passing and failing"
    if stats.verdict == "bimodal":
        return "runs fall into two groups"
    if stats.verdict == "noisy":
        return "no lasting change, but runs differ too much for one of them to show a small one"
    return "no lasting change, and little noise"


def _how_it_fails(stats: SeriesStats) -> str:
    if stats.detail.fit and not (stats.runs_without_value or stats.statuses):
        return "its newest run is far worse than its level"
    return "it always fails" if stats.flakiness.fail_rate == 1 else "it began to fail, and still does"


def _page(stats: SeriesStats) -> Iterator[Block]:
    unit, scale = _unit_shown(stats)
    about = [
        unit if stats.detail.fit else None,
        stats.direction and stats.detail.fit and f"{stats.direction} is better",
    ]
    aside = ", ".join(str(word) for word in about if word)
    yield Heading(f"{stats.model} {stats.metric}" + (f" ({aside})" if aside else ""))
    yield Facts(list(facts_of(stats)))
    values, fit = stats.detail.values * scale, stats.detail.fit
    if _is_charted(stats):
        names = ["min", *stats.percentiles, "max"]
        figures = stats.min, *stats.percentiles.values(), stats.max
        yield Table(names, [[number(figure and figure * scale) for figure in figures]])
        yield Verbatim(charts.histogram(values))
        marked, cuts = [point.index for point in stats.suspicious], [change.index for change in stats.changes]
        legend = ["oldest run first", *["! suspicious"] * bool(marked), *["^ change"] * bool(cuts)]
        yield Verbatim(f"{charts.trend(values, marked, cuts)}\n{', '.join(legend)}")
    elif stats.detail.passed is not None and not fit and stats.flakiness.flip_rate:
        yield Verbatim(f"{charts.outcomes(stats.detail.passed)}\nnewest run last, x a failure")
    yield from _suspicious(stats)


def _unit_shown(stats: SeriesStats) -> tuple[str | None, float]:
    """A threshold is given in the series' own unit, so the page then keeps to that."""
    return fitting_unit(stats.percentiles["p50"] if stats.threshold is None else None, stats.unit)


def _value(stats: SeriesStats, value: float | None, digits: int = 5) -> str:
    """With its unit only where that is not the series' own."""
    unit, scale = _unit_shown(stats)
    return number(value and value * scale, digits) + ("" if scale == 1 else f" {unit}")


def _is_charted(stats: SeriesStats) -> bool:
    values = stats.detail.values
    return bool(stats.detail.fit and stats.n >= _FEWEST_TO_CHART and values.min() != values.max())


def facts_of(stats: SeriesStats) -> Iterator[tuple[str, Cell]]:
    flakiness, times = stats.flakiness, sorted(filter(None, stats.detail.rows.array(moments).tolist()))
    yield "series", stats.series.describe() or None
    yield "muted", stats.muted
    yield "verdict", Span(f"{stats.verdict}: {explain_verdict(stats)}", VERDICT_TONES[stats.verdict])
    span = " to ".join(dict.fromkeys(map(minute, times[:1] + times[1:][-1:])))
    yield "runs", f"{stats.n:,}" + (f", {span} UTC" if span else "")
    if stats.summary == "best" and not stats.latest_status:
        latest = stats.detail.points.row(-1, named=True)
        yield "latest", f"{amount(latest['value'], stats.unit)}, at {latest['text']}"
    statuses = ", ".join(f"{n:,} {status}" for status, n in stats.statuses.items())
    yield "also printed" if stats.detail.fit else "statuses", statuses or None
    if stats.detail.fit:
        yield from _numbers(stats)
    for change in [*stats.changes[-_MOST_LISTED:], *stats.failures[-_MOST_LISTED:]]:
        yield "change", in_a_sentence(change)
    if stats.changes[_MOST_LISTED:]:
        yield "", f"and {len(stats.changes) - _MOST_LISTED:,} earlier (`logscan changes`)"
    if flakiness.fail_rate is not None:
        runs = stats.n if stats.detail.passed is not None else stats.n + stats.runs_without_value
        rates = f"{round(flakiness.fail_rate * runs):,} of {runs:,} runs fail ({share(flakiness.fail_rate)})"
        rates += f"; flip rate {share(flakiness.flip_rate)}"
        if flakiness.split_commits:
            rates += f"; {count(flakiness.split_commits, 'commit')} both passed and failed"
        yield f"{stats.threshold_side} {stats.threshold:.12g}" if stats.threshold_side else "failures", rates


def _numbers(stats: SeriesStats) -> Iterator[tuple[str, Cell]]:
    values = stats.detail.values
    if stats.n < _FEWEST_TO_CHART:
        yield "values", ", ".join(_value(stats, value) for value in values)
        if values[0] and values[0] != values[-1]:
            rise = 100 * (values[-1] - values[0]) / abs(values[0])
            word = stats.direction and (
                " (better)" if (rise > 0) == (stats.direction == "higher") else " (worse)"
            )
            yield (
                "first to last",
                f"{percent(rise, signed=True)}{word or ''}, from single runs: noise is not ruled out",
            )
    if stats.min == stats.max:
        yield "value", f"always {_value(stats, stats.min)}" if stats.n >= _FEWEST_TO_CHART else None
        return
    yield "mean", f"{_value(stats, stats.mean)}, deviation {_value(stats, stats.std, 4)}"
    if (noise := stats.flakiness.noise_pct) is not None:
        yield "noise", f"{percent(noise)} (robust{', with changes taken out' * bool(stats.changes)})"
    if stats.modes:
        first, last = stats.modes[0].index_range
        modes = " and ".join(
            f"{_value(stats, mode.level)} ({mode.share:.0%} of runs)" for mode in stats.modes
        )
        yield (
            "modes",
            modes + f", as measured in runs {first + 1} to {last + 1}" * (last - first + 1 < stats.n),
        )
    for factor in stats.factors[:3]:
        yield "goes with", _factor(factor, stats)
    if stats.modes and not stats.factors:
        yield "goes with", "no runner, GPU, driver, package or flag that these runs record"


def _factor(factor: Factor, stats: SeriesStats) -> str:
    def in_words(group: Group) -> str:
        return f"{group.value or 'absent'} {_value(stats, group.median)} ({count(group.n, 'run')})"

    groups = list(map(in_words, factor.groups))
    if groups[_MOST_LISTED:]:
        groups[2:-2] = [f"{len(groups) - 4} others"]
    return f"{factor.field}, for {factor.explained:.0%} of the variance: {', '.join(groups)}"


def _suspicious(stats: SeriesStats) -> Iterator[Block]:
    points = stats.suspicious[:_MOST_SUSPICIOUS]
    if not points:
        if _is_charted(stats):
            yield Paragraph(f"No run is over {SUSPICIOUS_DEVIATIONS} robust deviations from its level.")
        return
    yield Heading(count(len(stats.suspicious), "suspicious run" if stats.detail.fit else "failed run"))
    rows: list[list[Cell]] = [
        [
            Span(p.job_id, url=p.url),
            minute(p.time),
            p.status if p.value is None else _value(stats, p.value),
            why_suspicious(p, stats),
        ]
        for p in points
    ]
    columns = ["job", "time", "value", "why"] if stats.detail.fit else ["job", "time", "status"]
    yield Table(columns, [row[: len(columns)] for row in rows])
    yield Verbatim("\n".join(dict.fromkeys(point.command for point in points)))
    if stats.suspicious[_MOST_SUSPICIOUS:]:
        yield Paragraph(f"{len(stats.suspicious) - len(points):,} more are in --format json.")


def why_suspicious(point: Suspicious, stats: SeriesStats) -> str:
    reasons = [f"fails the {stats.threshold_side}"] * point.fails
    if point.value is not None and point.deviations and abs(point.deviations) > SUSPICIOUS_DEVIATIONS:
        size = (
            percent(100 * (point.value - point.level) / abs(point.level), signed=True)
            if point.level
            else "not 0"
        )
        reasons.append(
            f"{size}, {abs(point.deviations):.1f} deviations" if math.isfinite(point.deviations) else size
        )
    return "; ".join(reasons)


def _summary(found: Sequence[SeriesStats], flags: Mapping[str, object]) -> Iterator[Block]:
    summaries = [one for one in found if one.summary not in (None, "best")]
    if summaries and (measured := [one for one in found if one.summary in (None, "best")]):
        yield _latest_summaries(summaries)
        found = measured
    models = count(len({one.model for one in found}), "model")
    verdicts = ", ".join(f"{n:,} {verdict}" for verdict, n in Counter(s.verdict for s in found).most_common())
    yield Paragraph(f"{count(len(found), 'series', 'series')} of {models}: {verdicts}.")
    ranked = sorted(found, key=_needs_a_look)
    yield from _overview(ranked, with_model=True)
    yield Paragraph("For one series in full, with its suspicious runs:")
    yield Verbatim(_command_for(ranked[0], found, flags))


def _latest_summaries(summaries: Sequence[SeriesStats]) -> Table:
    rows = []
    for one in sorted(summaries, key=lambda one: one.summary != "pass_rate")[:_MOST_LINES]:
        latest = one.detail.points.row(-1, named=True)
        note = None if one.latest_status else latest["text"]
        cells = {"latest": one.latest_status or amount(latest["value"], one.unit, 4), "note": note}
        rows.append((series_name(one.model, one.series.describe(one.series.labels)), one.metric, cells))
    return series_table(rows)


def _overview(found: Sequence[SeriesStats], *, with_model: bool) -> Iterator[Block]:
    labels = key_labels([one.series for one in found])
    yield filled_columns(
        [_line(one, label, with_model) for one, label in zip(found[:_MOST_LINES], labels, strict=False)]
    )
    if more := len(found[_MOST_LINES:]):
        yield Paragraph(f"{more:,} more: narrow with MODEL, --metric or --where, or use --format csv.")


def _line(one: SeriesStats, label: str, with_model: bool) -> dict[str, Cell]:
    median, latest = one.percentiles["p50"], one.detail.points.row(-1, named=True) if one.n else {}
    noise = one.flakiness.noise_pct
    return {
        "model": series_name(one.model, label) if with_model else None,
        "metric": one.metric if with_model else series_name(one.metric, label),
        "runs": f"{one.n:,}",
        "median": None if median is None else amount(median, one.unit),
        "latest": one.latest_status or amount(latest.get("value"), one.unit, like=median),
        "noise": None if noise is None else percent(noise),
        "verdict": Span(one.verdict + ", muted" * bool(one.muted), VERDICT_TONES[one.verdict]),
        "suspicious": f"{len(one.suspicious):,}" if one.suspicious else None,
    }


def _needs_a_look(one: SeriesStats) -> tuple[object, ...]:
    """Failures first, then the largest lasting change for the worse, then the most suspicious runs."""
    worse = [c.change_pct for c in one.changes if c.kind != "improvement" and c.change_pct is not None]
    # A rate that halves is as bad as a time that doubles.
    worst = max((abs(math.log(max(1 + pct / 100, 1e-9))) for pct in worse), default=0)
    failing = one.flakiness.fail_rate or 0
    return (
        bool(one.muted),
        -failing,
        -worst,
        one.verdict == "insufficient",
        -len(one.suspicious),
        not one.mean,
    )


def _command_for(one: SeriesStats, found: Sequence[SeriesStats], flags: Mapping[str, object]) -> str:
    kin = [other.series for other in found if other.series.name == one.series.name]
    own = {"unit": one.series.unit, **one.series.stated()}
    where = {name: own.get(name) for name in differing_names(kin)}
    words = as_flags({"metric": one.metric, **flags})
    words += [word for name, v in where.items() for word in ("--where", f"{name}={'' if v is None else v}")]
    # A model's name may look like a flag.
    return shlex.join(
        ["logscan", "stats", *([*words, "--", one.model] if one.model[:1] == "-" else [one.model, *words])]
    )
