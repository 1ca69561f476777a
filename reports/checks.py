"""What check prints."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from statistics import median

from ..analysis.gates.baseline import ENOUGH_RUNS
from ..analysis.gates.judgement import Judgement, Reason, as_slowdown
from ..core.errors import first_few
from ..core.metrics import is_explanatory
from .names import series_names, series_table
from .view import Block, Cell, Heading, Paragraph, Span, Table, Tone, Verbatim, View
from .wording import amount, change_in_words, count, percent

# Results that ask nothing of the reader are listed only up to a screenful, and the others up to several.
_ROUTINE = ("insufficient", "already-failing", "muted", "pass")
_ROUTINE_SHOWN = 20
_OTHERS_SHOWN = 100
_NOTES_SHOWN = 12
_STANDING_SHOWN = 3
_TONES: dict[str, Tone] = {
    **dict.fromkeys(("pass", "improvement", "fixed"), "good"),
    **dict.fromkeys(("muted", "accepted", "inconclusive", "same"), "dim"),
}
# For each reason, its words and the remedy that holds for all results alike.
_REASONS: dict[Reason, tuple[str, str]] = {
    "short-history": (
        "too little history",
        f"A number needs {ENOUGH_RUNS} earlier runs: fetch or import more.",
    ),
    "new": (
        "no history under these names",
        "If they were renamed, say so under [[renamed]] in logscan.toml.",
    ),
    "ambiguous": ("the log is ambiguous", ""),
    "renamed-job": ("no history under this job's name", ""),
    "other-settings": ("the history has other settings", ""),
    "other-branch": (
        "no earlier run on the main branch",
        "The stored runs are later, or of other branches: fetch more, or choose with --where branch=NAME.",
    ),
}

Named = tuple[str, Judgement]
_span = cache(Span)


def verdict_cell(result: Judgement) -> Span:
    return _span(result.verdict, "bad" if result.finding else _TONES.get(result.verdict, "warn"))


def check_view(results: Sequence[Judgement]) -> View:
    named = list(zip(series_names([r.series for r in results]), results, strict=True))
    tally = ", ".join(f"{n:,} {verdict}" for verdict, n in Counter(r.verdict for r in results).items())
    blocks: list[Block] = [Heading(_headline(named))]
    if sensitivity := _sensitivity(named):
        blocks.append(Paragraph(sensitivity))
    lengths = {r.n for r in results if r.value is not None and r.noise != "runs"}  # not runs in turns
    history = f" The history has {count(max(lengths), 'run')}." if len(lengths) == 1 and max(lengths) else ""
    blocks.append(Paragraph(f"{count(len(results), 'result')}{_against(results)}: {tally}.{history}"))
    blocks += _standing(named)
    if unjudged := why_unjudged(results):
        blocks.append(Paragraph(Span(unjudged, "warn")))
    routine = [i for i, r in enumerate(results) if r.verdict in _ROUTINE and not r.finding]
    others = sorted(set(range(len(results))) - set(routine))
    unshown = {*routine[_ROUTINE_SHOWN:], *others[_OTHERS_SHOWN:]}
    blocks += _tables([pair for i, pair in enumerate(named) if i not in unshown], with_runs=not history)
    if unshown:
        which = "" if any(results[i].finding for i in unshown) else " with no finding"
        blocks.append(Paragraph(Span(f"{len(unshown):,} more{which}: --format csv lists all.", "dim")))
    if entries := list(dict.fromkeys(r.renamed_entry for r in results if r.renamed_entry)):
        advice = "If these are renames, add to logscan.toml:"
        blocks += [Paragraph(advice), Verbatim("\n\n".join(entries[:_NOTES_SHOWN]))]
    if notes := _notes([(label, r) for label, r in named if r.value is not None]):
        blocks += [Heading("Notes"), *map(Paragraph, notes[:_NOTES_SHOWN])]
    return View(results, blocks)


def _headline(named: Sequence[Named]) -> str:
    results = [r for _, r in named]
    verdicts, findings = {r.verdict for r in results}, [pair for pair in named if pair[1].finding]
    moved = _largest_move(findings or named)
    if "insufficient" in verdicts and not verdicts - {"insufficient", "muted", "missing", "unreported"}:
        failed = f". Check failed: {count(len(findings), 'finding')}" if findings else ""
        return f"Not judged: {_REASONS[_reasons(results)[0]][0]}{failed}{moved}"
    if findings:
        return f"Check failed: {count(len(findings), 'finding')}{moved}"
    if suspects := [pair for pair in named if pair[1].verdict == "suspect"]:
        return f"No findings, but {count(len(suspects), 'suspect result')}{_largest_move(suspects)}"
    if changed := [
        pair for pair in named if pair[1].verdict == "changed" and not is_explanatory(pair[1].metric)
    ]:
        label, result = max(changed, key=lambda pair: pair[1].slowdown)
        size = percent(result.change_pct, signed=True)
        return f"Not judged: {label} {result.metric} moved by {size}, and its direction is not known"
    for verdict, caveat in (
        ("missing", "results are missing"),
        ("switched", "the settings or the workload changed"),
        ("insufficient", "not every result could be judged"),
    ):
        if verdict in verdicts:
            return f"No findings, but {caveat}{moved}"
    return f"No findings{moved}"


def _standing(named: Sequence[Named]) -> list[Block]:
    """The baseline's own regressions, the largest first."""
    found = [(f"{label} {r.metric}", r.standing, r.direction) for label, r in named if r.standing]
    found.sort(key=lambda one: -as_slowdown(one[1].change_pct, one[2]))
    shown = [
        f"{name} {percent(one.change_pct, signed=True)} since {(one.commit or '')[:10] or one.job_id}"
        for name, one, _ in found
    ]
    text = (
        f"Earlier regressions still stand, and are not this run's: {first_few(shown, _STANDING_SHOWN)}. "
        "See `logscan changes`, and undo them or list them under [[accepted]]."
    )
    return [Paragraph(Span(text, "warn"))] if found else []


def _largest_move(named: Sequence[Named]) -> str:
    worse = [(label, r) for label, r in named if r.slowdown > 1 and r.direction and r.verdict != "muted"]
    if not worse:
        return ""
    label, result = max(worse, key=lambda pair: pair[1].slowdown)
    return f". Worst: {label} {result.metric} {percent(result.change_pct, signed=True)}"


def _sensitivity(named: Sequence[Named]) -> str | None:
    """What the gate could have seen."""
    judged = [
        (f"{label} {r.metric}", as_slowdown(pct * (-1 if r.direction == "higher" else 1), r.direction), r)
        for label, r in named
        if (pct := r.detectable_pct) is not None and r.verdict not in ("muted", "switched")
    ]
    if not judged:
        return None
    # Counts that never move would make the gate look sharper than it is for the times.
    usual = median([slowdown for _, slowdown, r in judged if r.change_pct] or [one[1] for one in judged])
    blind = [name for name, slowdown, _ in judged if slowdown > 2]
    size = f"a slowdown of {percent(100 * (usual - 1))}" if usual < 10 else "no slowdown under ten times"
    if len(judged) == 1:
        return f"The gate would catch {size}."
    which = ", ".join(blind) if len(blind) <= 3 else "see detectable_pct in --format csv"
    doubling = f"; {len(blind):,} series cannot catch a doubling ({which})" if blind else ""
    return f"The gate would catch {size} in the median series{doubling}."


def _against(results: Sequence[Judgement]) -> str:
    runs = max(len(r.values) for r in results)
    branches = " and ".join(sorted({r.baseline_branch for r in results if r.baseline_branch}))
    return f" of {runs} runs" * (runs > 1) + f" against {branches}" * bool(branches)


def _reasons(results: Sequence[Judgement]) -> list[Reason]:
    """The commonest first."""
    seen = Counter(r.reason or "short-history" for r in results if r.verdict == "insufficient")
    return [reason for reason, _ in seen.most_common()]


def why_unjudged(results: Sequence[Judgement]) -> str | None:
    sentences = []
    for reason in _reasons(results):
        own = [r for r in results if r.verdict == "insufficient" and (r.reason or "short-history") == reason]
        words, remedy = _REASONS[reason]
        note = own[0].note or ""
        remedy = remedy or f"{note[:1].upper()}{note[1:]}."
        sentences.append(
            f"{len(own):,} of {count(len(results), 'result')} could not be judged: {words}. {remedy}"
        )
    return " ".join(sentences) or None


def _tables(named: Sequence[Named], *, with_runs: bool) -> list[Table]:
    """One table of numbers and one of statuses and absences. That with the worst result comes first."""
    tables: dict[bool, dict[str, list[tuple[str, str, dict[str, Cell]]]]] = {}
    for label, r in named:
        row: dict[str, Cell] = {"verdict": verdict_cell(r)}
        if r.value is None:
            row |= {"status": r.status, "note": "; ".join(_remarks(r))}
        else:
            value = _amount(r.value, r)
            unit = "".join(value.partition(" ")[1:])  # said once a row, so that it fits in 80 columns
            row |= {
                "value": value,
                "baseline": _amount(r.baseline, r).removesuffix(unit),
                "limit": _amount(r.limit, r).removesuffix(unit),
                "change": change_in_words(r.change_pct, None),
                "runs": f"{r.n:,}" if with_runs else None,
            }
        tables.setdefault(r.value is None, {}).setdefault(r.verdict, []).append((label, r.metric, row))
    return [series_table(*by_verdict.values()) for by_verdict in tables.values()]


def _amount(value: float | None, result: Judgement) -> str:
    unit = result.series.unit
    return "" if value is None else amount(value, None if unit in ("x", "count") else unit)


def _remarks(r: Judgement) -> list[str]:
    remarks = [
        r.variant_change and f"compared across a change of settings, {r.variant_change}",
        r.value is not None and r.status,
        r.note if r.reason in (None, "short-history") else None,  # the others are said at the top
        r.machine and f"compared with the runs on {r.machine}",
        *(f"{d.field} also differs, {d.from_to}" for d in r.differences[:3]),
    ]
    return [remark for remark in remarks if remark]


def _notes(named: Sequence[Named]) -> list[str]:
    """Each remark once, after the series that it is about."""
    subjects: dict[str, dict[str, None]] = {}
    for label, result in named:
        for remark in _remarks(result):
            subjects.setdefault(remark, {})[f"{label} {result.metric}"] = None
    return [
        f"{', '.join(names) if len(names) <= 3 else f'{len(names):,} series'}: {remark.rstrip('.')}."
        for remark, names in subjects.items()
    ]


def in_words(r: Judgement) -> str:
    """One result as a sentence."""
    what = r.status if r.value is None else _amount(r.value, r)
    if r.baseline is not None:
        what = f"{what} against a median of {_amount(r.baseline, r)} over {count(r.n, 'run')}"
        what += f", {change_in_words(r.change_pct, r.interval_pct)}" if r.change_pct is not None else ""
    return "; ".join(filter(None, [what, *_remarks(r)])) + "."
