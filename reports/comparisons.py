"""What compare prints."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..analysis.gates.compare_values import UNMEASURED_PCT, WITHIN_RUNS
from ..analysis.gates.comparison import Absence, Comparison, Turns
from ..analysis.gates.judgement import Judgement
from ..core.summaries import SUITE_MODELS
from .checks import verdict_cell
from .names import series_names, series_table
from .view import Block, Cell, Heading, Paragraph, Span, Table, View
from .wording import amount, change_in_words, count, number

_FEW_METRICS = 6


def comparison_view(c: Comparison) -> View:
    before, after = (f"{side.name} ({count(side.runs, 'run')})" for side in (c.before, c.after))
    blocks: list[Block] = [Heading(f"{before} -> {after}"), Paragraph(_summary(c))]
    blocks += _turns(c.turns, c.results) if c.turns else _caveats(c.results)
    blocks += [
        *_headline_numbers(replace(c, geomeans=[]) if c.turns else c),
        *([_results(c.results)] if c.results else []),
    ]
    for side, name in (("before", c.before.name), ("after", c.after.name)):
        if absent := [a for a in c.absent if a.only_in == side]:
            blocks += [Heading(f"Only in {name}"), _absences(absent)]
    if c.counters:
        blocks += [Heading("Compiler counters that differ"), _counters(c)]
    if c.environment:
        rows = [[d.field, d.before or "-", d.after or "-"] for d in c.environment]
        blocks += [Heading("What else differs"), Table(["field", "before", "after"], rows)]
    return View(c, blocks, _csv_rows(c))


def _summary(c: Comparison) -> str:
    parts = []
    if c.results:
        tally = ", ".join(f"{n:,} {verdict}" for verdict, n in Counter(r.verdict for r in c.results).items())
        parts.append(f"{len(c.results):,} series on both sides: {tally}.")
    if c.absent:
        parts.append(f"{len(c.absent):,} series on one side only.")
    if c.counters:
        parts.append(f"Compiler counters that differ: {len(c.counters):,}.")
    return " ".join(parts) or "No compiler counter that both sides report differs."


def _turns(turns: Turns, results: Sequence[Judgement]) -> Iterator[Block]:
    sizes = sorted(r.detectable_pct for r in results if r.detectable_pct)
    seen = (
        f" Nine times in ten it would catch {sizes[len(sizes) // 2]:.1f}% in the typical series, "
        f"and {sizes[-1]:.1f}% in the noisiest."
        if sizes
        else ""
    )
    yield Paragraph(
        f"The sides ran in turns. Noise alone gives any regression at most {100 * turns.false_alarm_rate:g}% "
        f"of the time. Intervals are 95%, and `same` rules out {turns.size_pct:g}%.{seen}"
    )
    if turns.stopped:
        why = "It was interrupted" if turns.stopped == "interrupted" else f"It reached {turns.stopped}"
        yield Paragraph(Span(f"{why} before every series was settled.", "warn"))
    if turns.suites:
        means = (f"{one.metric} {change_in_words(one.change_pct, one.interval_pct)}" for one in turns.suites)
        yield Paragraph(f"The suite as a whole: {'; '.join(means)}.")


def _caveats(results: Sequence[Judgement]) -> Iterator[Block]:
    if unknown := [r for r in results if r.noise == "unknown"]:
        runs = (
            "One run a side" if all(r.runs_before == r.runs_after == 1 for r in unknown) else "Too few runs"
        )
        which = (
            "" if len(unknown) == sum(r.noise is not None for r in results) else f" for {len(unknown)} series"
        )
        text = (
            f"{runs}{which}, and no history to supply the noise. A slowdown of {UNMEASURED_PCT:g}% or more "
            "is a suspect, and only about a doubling is a regression: repeat both sides before you act."
        )
        yield Paragraph(Span(text, "warn"))
    if any(r.noise == "samples" for r in results):
        text = (
            "The intervals rest on each run's own repetitions. They tell these two runs apart, and say "
            "nothing of the noise between jobs: repeat both before you act on a small change."
        )
        yield Paragraph(Span(text, "warn"))
    if sources := {r.noise for r in results if r.interval_pct}:
        borrowed = ", with the noise of the stored history" if "history" in sources else ""
        yield Paragraph(
            f"Intervals are 95%{borrowed}. A verdict needs more, to allow for the number of series."
        )
    for switch, n in Counter(r.variant_change for r in results if r.variant_change).items():
        yield Paragraph(Span(f"The settings differ for {n:,} series: {switch}.", "warn"))


def _headline_numbers(c: Comparison) -> Iterator[Block]:
    if c.pass_rates and max(rate.models for rate in c.pass_rates) > 1:
        yield Paragraph(f"Pass rate: {' -> '.join(f'{r.passed:,}/{r.models:,}' for r in c.pass_rates)}.")
    # Where a few cases each have many metrics, as in serving, the means would only repeat the table.
    for mean in (
        m for m in c.geomeans if m.n > 1 and (m.n >= SUITE_MODELS or len(c.geomeans) <= _FEW_METRICS)
    ):
        yield Paragraph(
            f"Geometric mean of {mean.metric}, over the {mean.n:,} on both sides: "
            f"{amount(mean.before, mean.unit)} -> {amount(mean.after, mean.unit, like=mean.before)}, "
            f"{change_in_words(mean.change_pct, mean.interval_pct)}."
        )


def _results(results: Sequence[Judgement]) -> Table:
    rows = []
    for label, r in zip(series_names([r.series for r in results]), results, strict=True):
        latency = r.latency_ms and f"latency {' -> '.join(number(ms, 4) for ms in r.latency_ms)} ms"
        cells: dict[str, Cell] = {
            "before": (r.status_before if r.before is None else amount(r.before, r.series.unit)),
            "after": (r.status_after if r.after is None else amount(r.after, r.series.unit, like=r.before)),
            "change": change_in_words(r.change_pct, r.interval_pct),
            "verdict": verdict_cell(r),
            "note": "; ".join(filter(None, [None if r.note == WITHIN_RUNS else r.note, latency])),
        }
        rows.append((label, r.metric, cells))
    return series_table(rows)


def _absences(absent: Sequence[Absence]) -> Table:
    by_label = defaultdict(list)
    for label, a in zip(series_names([a.series for a in absent]), absent, strict=True):
        remark = "muted" if a.muted else a.status
        by_label[label].append(f"{a.metric} ({remark})" if remark else a.metric)
    return Table(["model", "metrics"], [[label, ", ".join(metrics)] for label, metrics in by_label.items()])


def _counters(c: Comparison) -> Table:
    rows = [
        [
            f"{x.model or ''} {x.counter}".strip(),
            number(x.before),
            number(x.after),
            f"{x.after - x.before:+,.12g}",
        ]
        for x in c.counters
    ]
    return Table(["counter", "before", "after", "change"], rows)


def _csv_rows(c: Comparison) -> list[object]:
    counters = [
        {
            "model": x.model,
            "metric": f"counter.{x.counter}",
            "before": x.before,
            "after": x.after,
            "verdict": "changed",
        }
        for x in c.counters
    ]
    return [*c.results, *c.absent, *counters]
