"""What check prints."""

from collections import Counter
from collections.abc import Sequence

from ..analysis.baseline import ENOUGH_RUNS
from ..analysis.checking import CheckResult
from .labels import labels
from .view import Block, Cell, Heading, Paragraph, Span, Table, Tone, View
from .wording import count, number, percent

_PASSES_SHOWN = 30
_TONES: dict[str, Tone] = {"pass": "good", "improvement": "good", "muted": "dim", "accepted": "dim"}


def check_view(results: Sequence[CheckResult]) -> View:
    named = list(zip(labels([r.series for r in results]), results, strict=True))
    passes = sum(r.verdict == "pass" for r in results)
    unshown = max(passes - _PASSES_SHOWN, 0)
    tally = ", ".join(f"{n:,} {verdict}" for verdict, n in Counter(r.verdict for r in results).items())
    blocks: list[Block] = [
        Heading(_headline(results)),
        Paragraph(f"{count(len(results), 'result')}: {tally}."),
    ]
    if thin := thin_history(results):
        blocks.append(Paragraph(Span(thin, "warn")))
    rows = [_row(label, result) for label, result in named[: len(named) - unshown]]
    blocks.append(Table(["series", "verdict", "value", "baseline", "limit", "change (95%)", "runs"], rows))
    if unshown:
        blocks.append(Paragraph(Span(f"{unshown:,} more passed. --format csv lists them.", "dim")))
    if notes := _notes(named):
        blocks += [Heading("Notes"), *map(Paragraph, notes)]
    return View(results, blocks)


def _headline(results: Sequence[CheckResult]) -> str:
    if findings := sum(r.finding for r in results):
        return f"Check failed: {count(findings, 'finding')}"
    verdicts = {r.verdict for r in results}
    if "insufficient" not in verdicts:
        return "No findings"
    judged = verdicts - {"insufficient", "muted"}
    return "No findings, but not every result could be judged" if judged else "Not judged: too little history"


def thin_history(results: Sequence[CheckResult]) -> str | None:
    thin = sum(r.verdict == "insufficient" for r in results)
    if not thin:
        return None
    return (
        f"{thin:,} of {count(len(results), 'result')} could not be judged: that takes {ENOUGH_RUNS} earlier "
        "runs. Fetch or import more history."
    )


def _row(label: str, r: CheckResult) -> list[Cell]:
    return [
        f"{label} {r.metric}",
        Span(r.verdict, "bad" if r.finding else _TONES.get(r.verdict, "warn")),
        r.status or number(r.value),
        number(r.baseline),
        number(r.limit),
        _change(r),
        f"{r.n:,}",
    ]


def _change(r: CheckResult) -> str:
    if r.change_pct is None or r.interval_pct is None:
        return "-"
    return f"{percent(r.change_pct, signed=True)}±{percent(r.interval_pct[1] - r.change_pct)}"


def _remarks(r: CheckResult) -> list[str]:
    switch = r.variant_change and f"compared across a change of settings, {r.variant_change}"
    return [remark for remark in (switch, r.note) if remark]


def _notes(named: Sequence[tuple[str, CheckResult]]) -> list[str]:
    """Each remark once, after the models that it is about."""
    subjects: dict[str, dict[str, None]] = {}
    for label, result in named:
        for remark in _remarks(result):
            subjects.setdefault(remark, {})[label] = None
    return [
        f"{', '.join(names) if len(names) <= 5 else count(len(names), 'model')}: {remark.rstrip('.')}."
        for remark, names in subjects.items()
    ]


def in_words(r: CheckResult) -> str:
    """One result as a sentence."""
    if r.baseline is None:
        what = r.status or ""
    else:
        what = f"{number(r.value)} against a median of {number(r.baseline)} over {count(r.n, 'run')}"
        what += f", {_change(r)}" if r.change_pct is not None else ""
    return "; ".join(filter(None, [what, *_remarks(r)])) + "."
