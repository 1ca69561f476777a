"""What check prints."""

from collections import Counter
from collections.abc import Sequence

from ..analysis.gates.baseline import ENOUGH_RUNS
from ..analysis.gates.check import CheckResult
from .names import series_names
from .view import Block, Cell, Heading, Paragraph, Span, Table, Tone, View, filled_columns
from .wording import change_in_words, count, number

# Results that ask nothing of the reader are listed only up to a screenful.
_ROUTINE = ("insufficient", "already-failing", "muted", "pass")
_ROUTINE_SHOWN = 20
_TONES: dict[str, Tone] = {"pass": "good", "improvement": "good", "muted": "dim", "accepted": "dim"}


def check_view(results: Sequence[CheckResult]) -> View:
    named = list(zip(series_names([r.series for r in results]), results, strict=True))
    tally = ", ".join(f"{n:,} {verdict}" for verdict, n in Counter(r.verdict for r in results).items())
    blocks: list[Block] = [
        Heading(_headline(results)),
        Paragraph(f"{count(len(results), 'result')}: {tally}."),
    ]
    if thin := thin_history(results):
        blocks.append(Paragraph(Span(thin, "warn")))
    routine = [i for i, r in enumerate(results) if r.verdict in _ROUTINE]
    unshown = set(routine[_ROUTINE_SHOWN:])
    shown = [pair for i, pair in enumerate(named) if i not in unshown]
    blocks += _tables(shown)
    if unshown:
        blocks.append(
            Paragraph(Span(f"{len(unshown):,} more with no finding: --format csv lists all.", "dim"))
        )
    if notes := _notes([(label, r) for label, r in named if r.value is not None]):
        blocks += [Heading("Notes"), *map(Paragraph, notes)]
    return View(results, blocks)


def _headline(results: Sequence[CheckResult]) -> str:
    if findings := sum(r.finding for r in results):
        return f"Check failed: {count(findings, 'finding')}"
    verdicts = {r.verdict for r in results}
    if suspects := sum(r.verdict == "suspect" for r in results):
        return f"No findings, but {count(suspects, 'suspect result')}"
    if "insufficient" not in verdicts:
        return "No findings"
    judged = verdicts - {"insufficient", "muted"}
    return "No findings, but not every result could be judged" if judged else "Not judged: too little history"


def thin_history(results: Sequence[CheckResult]) -> str | None:
    thin = sum(r.verdict == "insufficient" for r in results)
    if not thin:
        return None
    return (
        f"{thin:,} of {count(len(results), 'result')} could not be judged. A number needs {ENOUGH_RUNS} "
        "earlier runs: fetch or import more history."
    )


def _tables(named: Sequence[tuple[str, CheckResult]]) -> list[Table]:
    """One table of numbers and one of statuses and absences. That with the worst result comes first."""
    tables: dict[bool, list[dict[str, Cell]]] = {}
    for label, r in named:
        row: dict[str, Cell] = {
            "series": f"{label} {r.metric}",
            "verdict": Span(r.verdict, "bad" if r.finding else _TONES.get(r.verdict, "warn")),
        }
        if r.value is None:
            row |= {"status": r.status, "note": "; ".join(_remarks(r))}
        else:
            row |= {
                "value": number(r.value),
                "baseline": number(r.baseline),
                "limit": number(r.limit),
                "change": change_in_words(r.change_pct, r.interval_pct),
                "runs": f"{r.n:,}",
            }
        tables.setdefault(r.value is None, []).append(row)
    return [filled_columns(rows) for rows in tables.values()]


def _remarks(r: CheckResult) -> list[str]:
    switch = r.variant_change and f"compared across a change of settings, {r.variant_change}"
    return [remark for remark in (switch, r.value is not None and r.status, r.note) if remark]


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
        what = r.status if r.value is None else number(r.value)
    else:
        what = f"{number(r.value)} against a median of {number(r.baseline)} over {count(r.n, 'run')}"
        what += f", {change_in_words(r.change_pct, r.interval_pct)}" if r.change_pct is not None else ""
    return "; ".join(filter(None, [what, *_remarks(r)])) + "."
