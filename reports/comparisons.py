"""What compare prints."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ..analysis.gates.compare_values import UNMEASURED_PCT, WITHIN_RUNS
from ..analysis.gates.comparison import Absence, Comparison, Geomean
from ..analysis.gates.judgement import Judgement
from ..core.results import plain
from .checks import verdict_cell
from .names import series_names
from .view import Block, Cell, Heading, Paragraph, Span, Table, View, filled_columns
from .wording import amount, change_in_words, count, number


def comparison_view(c: Comparison) -> View:
    before, after = (f"{side.name} ({count(side.runs, 'run')})" for side in (c.before, c.after))
    blocks: list[Block] = [Heading(f"{before} -> {after}"), Paragraph(_summary(c)), *_caveats(c.results)]
    by_metric = defaultdict(list)
    for label, result in zip(series_names([r.series for r in c.results]), c.results, strict=True):
        by_metric[result.metric].append((label, result))
    for metric, named in by_metric.items():
        blocks += _metric(named, [mean for mean in c.geomeans if mean.metric == metric and mean.n > 1])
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


def _metric(named: Sequence[tuple[str, Judgement]], means: Sequence[Geomean]) -> Iterator[Block]:
    first = named[0][1]
    better = f" ({first.direction} is better)" if first.direction and first.before is not None else ""
    yield Heading(first.metric + better)
    rows: list[dict[str, Cell]] = [
        {
            "model": label,
            "before": (r.status_before if r.before is None else amount(r.before, r.series.unit)),
            "after": (r.status_after if r.after is None else amount(r.after, r.series.unit, like=r.before)),
            "change": change_in_words(r.change_pct, r.interval_pct),
            "latency_ms": r.latency_ms and " -> ".join(number(ms, 4) for ms in r.latency_ms),
            "verdict": verdict_cell(r),
            "note": None if r.note == WITHIN_RUNS else r.note,
        }
        for label, r in named
    ]
    yield filled_columns(rows)
    for mean in means:
        yield Paragraph(
            f"Geometric mean of the {mean.n:,} on both sides: {amount(mean.before, mean.unit)} -> "
            f"{amount(mean.after, mean.unit, like=mean.before)}, "
            f"{change_in_words(mean.change_pct, mean.interval_pct)}."
        )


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


def _csv_rows(c: Comparison) -> list[dict[str, object]]:
    counters: list[dict[str, object]] = [
        {
            "model": x.model,
            "metric": f"counter.{x.counter}",
            "before": x.before,
            "after": x.after,
            "verdict": "changed",
        }
        for x in c.counters
    ]
    return [*plain(c.results), *plain(c.absent), *counters]
