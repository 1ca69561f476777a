"""What threshold prints. Its Markdown is a pull request's description."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ..analysis.thresholds.advice import Advice, CurrentGate, PastRun
from ..analysis.thresholds.fixed_gate import POWER
from ..core.results import plain
from .names import series_names
from .view import Block, Cell, Facts, Heading, Paragraph, Span, Table, View
from .wording import count, minute, number, percent

_IN_FULL = 6
_IN_FULL_OF_ONE_MODEL = 20
# GitHub takes 65,536 characters in a description.
_RUNS_LISTED = 200


def advice_view(
    advice: Sequence[Advice], top: int = 100, *, with_runs: bool = False, with_rows: bool = False
) -> View:
    named = list(zip(series_names([one.series for one in advice]), advice, strict=True))
    blocks: list[Block] = []
    if len(advice) > _IN_FULL and (
        len({one.model for one in advice}) > 1 or len(advice) > _IN_FULL_OF_ONE_MODEL
    ):
        blocks += _overview(named[:top])
        if named[top:]:
            blocks.append(
                Paragraph(f"{len(named) - top:,} more. See them with --top {len(named)} or --format csv.")
            )
    else:
        for label, one in named:
            blocks += _in_full(label, one)
            if with_runs:
                blocks += _runs(one.runs, _RUNS_LISTED // len(advice))
    return View(advice, blocks, list(map(_flat, advice)) if with_rows else None)


def _flat(advice: Advice) -> dict[str, Any]:
    row = plain(replace(advice, runs=(), backtest=()))
    return {name: value for name, value in row.items() if name not in ("runs", "backtest")}


def _exact(threshold: float | None) -> str:
    """A gate is typed into a script, so it is never rounded for show."""
    return "-" if threshold is None else f"{threshold:.15g}"


def _unit(advice: Advice) -> str:
    return "" if advice.series.unit in (None, "x", "count") else str(advice.series.unit)


def _rate(fraction: float) -> str:
    return f"{100 * fraction:.3g}%"


def _overview(named: Sequence[tuple[str, Advice]]) -> Iterator[Block]:
    rows: list[list[Cell]] = [
        [
            f"{label} {one.metric}",
            (one.kind or "-") + ", drifting" * one.drifting,
            _exact(one.threshold) + "*" * (one.extrapolated and one.threshold is not None),
            f"{number(one.median)} {_unit(one)}".rstrip(),
            percent(one.detectable_pct),
            f"{one.n:,}",
            f"{one.backtest_failures}/{one.backtest_runs}",
            one.current.verdict if one.current else None,
        ]
        for label, one in named
    ]
    columns = ["series", "gate", "at", "median", "catches", "runs", "backtest"]
    if any(one.current for _, one in named):
        columns.append("current")
    yield Heading(f"Gates for a false-alarm rate of {_rate(named[0][1].false_alarm_rate)} each")
    yield Table(columns, [row[: len(columns)] for row in rows])
    yield Paragraph(
        "A star marks a gate extrapolated past the runs seen. The backtest counts the past runs that would "
        "have failed. Name a model and a --metric for the details, or to see why a series has no gate."
    )


def _in_full(label: str, a: Advice) -> Iterator[Block]:
    if a.threshold is None:
        yield Heading(f"No gate can be advised for {label} {a.metric}")
        yield Paragraph(Span(a.note or "", "warn"))
        return
    side = "below" if a.kind == "floor" else "above"
    yield Heading(f"Set the {a.metric} {a.kind} of {label} to {_exact(a.threshold)}")
    yield Facts(
        [
            ("Gate", f"fail a run {side} {_exact(a.threshold)} {_unit(a)}".rstrip()),
            ("Muted", a.muted and Span(a.muted, "warn")),
            ("Settings", a.series.describe() or None),
            ("Based on", _basis(a)),
            ("False alarms", _false_alarms(a)),
            ("Catches", _catches(a)),
            ("Backtest", _backtest(a)),
            ("Current gate", _judgement(a, a.current) if a.current else None),
            ("Note", a.note and Span(a.note, "warn")),
        ]
    )
    if a.backtest:
        rows: list[list[Cell]] = [
            [*_run(failure.run), _exact(failure.threshold), "lasting" if failure.lasting else "one-off"]
            for failure in a.backtest
        ]
        yield Table(["failed in backtest", "time (UTC)", "commit", "value", "gate then", "kind"], rows)


def _basis(a: Advice) -> str:
    values = [run.value for run in a.runs]
    first = a.runs[0]
    since = f" since the change at {(first.commit or '')[:10] or 'job ' + first.job_id}"
    since = " at the end of a drift" if a.drifting else since if a.earlier_runs else ""
    left_out = f"; {count(a.earlier_runs, 'earlier run')} left out" if a.earlier_runs else ""
    return (
        f"{count(a.n, 'run')}{since}, median {number(a.median)}, "
        f"from {number(min(values))} to {number(max(values))}{left_out}"
    )


def _false_alarms(a: Advice) -> Cell:
    text = f"about {_rate(a.false_alarm_rate)} of healthy runs"
    bound = f"the runs alone show only that it is under {percent(100 * (a.false_alarm_rate_at_most or 1))}"
    if not a.extrapolated:
        return f"{text}; {bound} (95% confidence)"
    needed = round(1 / a.false_alarm_rate)
    return Span(
        f"{text}, extrapolated: observing that takes {needed:,} runs, and {bound} (95% confidence)", "warn"
    )


def _catches(a: Advice) -> str:
    if a.detectable_pct is None:
        return f"any value past it; the level is {number(a.median)}, so that is no percentage"
    move = "drop" if a.kind == "floor" else "rise"
    return f"a {move} of {percent(a.detectable_pct)} or more, in {POWER:.0%} of runs"


def _backtest(a: Advice) -> str:
    if not a.backtest_runs:
        return "too few runs for one"
    lasting = sum(failure.lasting for failure in a.backtest)
    return (
        f"{a.backtest_failures} of the last {count(a.backtest_runs, 'run')} would have failed"
        + (f" ({lasting} at a lasting change)" if lasting else "")
        + ", each gated on earlier runs only"
    )


def _judgement(a: Advice, gate: CurrentGate) -> Span:
    verdict = {
        "sound": "is sound",
        "too-tight": "is too tight for this false-alarm rate",
        "too-loose": "is too loose",
        "stale": "is stale: the series has moved past it",
        "insufficient": "cannot be judged on so few runs",
    }[gate.verdict]
    text = f"{_exact(gate.threshold)} {verdict}. It fails {gate.failures} of these {count(a.n, 'run')}"
    if gate.detectable_pct and gate.verdict != "stale":
        text += f", and catches a regression of {percent(gate.detectable_pct)} or more"
    return Span(text, "good" if gate.verdict == "sound" else "warn")


def _run(run: PastRun) -> list[Cell]:
    return [Span(run.job_id, url=run.url), minute(run.time), (run.commit or "-")[:10], number(run.value)]


def _runs(runs: Sequence[PastRun], most: int) -> Iterator[Block]:
    listed = runs[::-1][: max(most, 1)]
    which = "The runs" if len(listed) == len(runs) else f"{len(listed)} of the {len(runs):,} runs"
    yield Paragraph(f"{which}, newest first:")
    yield Table(["job", "time (UTC)", "commit", "value"], [_run(run) for run in listed])
