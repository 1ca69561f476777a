"""What `changes` says."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from ..analysis.changepoints.changes import Change
from ..analysis.changepoints.events import WORST_KIND_FIRST
from ..analysis.changepoints.rank_test import MIN_AT_END, MIN_POINTS
from ..analysis.changepoints.search import Hint, Survey
from ..analysis.environment import MACHINE_FIELDS, Difference
from ..rerun.settings import as_flags
from .names import series_name
from .view import Block, Cell, Facts, Heading, Paragraph, Span, Table, Tone, Verbatim, View
from .wording import count, minute, number, percent

_TONES: dict[str, Tone] = {"regression": "bad", "improvement": "good", "change": "warn"}
_PART_NAMES = {"eager_latency_ms": "eager", "latency_ms": "compiled"}
_MOST_HINTS = 10
_MOST_DIFFERENCES = 8


def changes_view(found: Survey, top: int, only_regressions: bool, options: Mapping[str, object]) -> View:
    """`options` are the flags that a suggested command needs to find the same store."""
    events = [list(event) for _, event in groupby(found, key=lambda change: change.event)]
    blocks: list[Block] = [
        Paragraph(" ".join(filter(None, [_summary(found, len(events), only_regressions), omissions(found)])))
    ]
    for event in events[:top]:
        blocks += _event(event, top)
    if events[top:]:
        rest = f"{count(len(events) - top, 'more event')}."
        blocks.append(
            Paragraph(f"{rest} See them with --top {len(events)} or --format csv, or name a model.")
        )
    if found.hints and not events:
        blocks += _hints(found.hints, options)
    return View(found.changes, blocks)


def omissions(found: Survey) -> str:
    """What was not searched or not listed."""
    short = f"Not searched: {count(found.too_short, 'series', 'series')} with fewer than {MIN_POINTS} runs."
    decided = f"Not listed: {count(found.set_aside, 'change')}, accepted or muted (--all)."
    return " ".join([short] * bool(found.too_short) + [decided] * bool(found.set_aside))


def size_of(change: Change) -> str:
    if change.of_statuses:
        return f"{change.before:.0%} to {change.after:.0%} passing"
    if change.change_pct is None or change.interval_pct is None:
        return f"{number(change.before)} to {number(change.after)}"
    return f"{percent(change.change_pct, signed=True)} ±{percent(_margin(change))}"


def in_a_sentence(change: Change) -> Span:
    """One change, for a page that is about its series."""
    run = change.commit_after[:10] if change.commit_after else f"job {change.job_after}"
    where = f"at run {change.index + 1} ({run})"
    if change.shape == "drift":
        where = f"drifting over runs {change.index} to {change.index_range[1] + 1}"
    kind = "" if change.kind == "change" else f"{change.kind}, "
    notes = [_status(change), *(f"{d.field} {_from_to(d)}" for d in change.differences[:3])]
    notes += [f"due to the {change.cause}"] * bool(change.cause)
    text = "; ".join(filter(None, [f"{kind}{size_of(change)}, {where}", *notes]))
    return Span(text, None if change.accepted else _TONES[change.kind], change.compare_url)


def _summary(found: Survey, events: int, only_regressions: bool) -> str:
    if not found.searched:
        return "Too few runs to tell a change from noise." if found.too_short else "Nothing to search."
    series = count(found.searched, "series", "series")
    if not events:
        what = "regression" if only_regressions else "change"
        lasting = f"A shift counts once it has held for {MIN_AT_END} runs; `logscan check` judges a new one."
        return f"No {'other ' * bool(found.set_aside)}lasting {what} in {series}. {lasting}"
    return f"{count_kinds(found.changes)} in {count(events, 'event')}, from {series}."


def count_kinds(changes: Sequence[Change]) -> str:
    tally = Counter(change.kind for change in changes)
    return ", ".join(count(tally[kind], kind) for kind in WORST_KIND_FIRST if tally[kind])


def _event(changes: list[Change], most: int) -> Iterator[Block]:
    lead = lead_of(changes)
    when = f", {time_of(lead)}" if lead.time else ""
    yield Heading(f"Event {lead.event}{when}: {count_kinds(changes)}")
    yield Facts([*whereabouts_of(lead), *surroundings_of(lead, changes)])
    shown = changes[:most]
    notes = [note_on(change) for change in shown]
    columns = ["model", "metric", "change", "± 95%", "before", "after", *["note"] * any(notes)]
    yield Table(
        columns, [[*_row(change), note][: len(columns)] for change, note in zip(shown, notes, strict=True)]
    )
    if changes[most:]:
        yield Paragraph(Span(f"and {len(changes) - most:,} more series (--format csv lists all)", "dim"))


def lead_of(event: Sequence[Change]) -> Change:
    """The member whose position is surest speaks for the event."""
    return min(event, key=lambda change: change.index_range[1] - change.index_range[0])


def time_of(change: Change) -> str:
    return "drifting from " * (change.shape == "drift") + minute(change.time)


def whereabouts_of(change: Change) -> Iterator[tuple[str, Cell]]:
    old, new = (commit[:10] if commit else None for commit in change.commit_range)
    if old and new:
        yield (
            "commits",
            f"{old}..{new}" if old != new else f"{old} on both sides, so its code is not the cause",
        )
    if not (old and new) and not change.job_after.startswith("row-"):
        yield "jobs", f"{change.job_before} to {change.job_after}"
    yield "compare", Span(change.compare_url, url=change.compare_url) if change.compare_url else None
    first, last = (index + 1 for index in change.index_range)
    if change.shape == "drift":
        yield "position", f"a drift over runs {first - 1} to {last}, with no one commit to blame"
    elif first != last:
        yield "position", f"likeliest at run {change.index + 1}, but could be any of runs {first} to {last}"


def surroundings_of(lead: Change, changes: list[Change]) -> Iterator[tuple[str, Cell]]:
    """Code or machine: what else differs, and what the runners show."""
    # A flag can differ for one series alone, so each difference says how many share it.
    seen = Counter(difference for change in changes for difference in change.differences)
    for difference, n in seen.most_common(_MOST_DIFFERENCES):
        share = f" (in {n} of {len(changes)} series)" if n < len(changes) else ""
        yield "also differs", f"{difference.field}: {_from_to(difference)}{share}"
    if len(seen) > _MOST_DIFFERENCES:
        yield "", f"and {len(seen) - _MOST_DIFFERENCES} more (--format json)"
    if lead.cause:
        why = "the mix changed, and machines that ran on both sides did not move"
        yield "cause", Span(f"the {lead.cause}, not the code: {why}", "warn")
    elif any(difference.field in MACHINE_FIELDS for difference in lead.differences):
        yield "machine", "it changed at the same time. Run both commits on one machine to tell which it was"
    elif lead.same_runners:
        yield "runner", "not the cause: the same runners show both levels"


def _from_to(difference: Difference) -> str:
    return f"{difference.before or 'absent'} → {difference.after or 'absent'}"


def _margin(change: Change) -> float | None:
    return (change.interval_pct[1] - change.interval_pct[0]) / 2 if change.interval_pct else None


def _row(change: Change) -> list[Cell]:
    levels = (f"{x:.0%}" if change.of_statuses else number(x) for x in (change.before, change.after))
    size = Span(percent(change.change_pct, signed=True), _TONES[change.kind])
    return [series_name(change.model, change.label), change.metric, size, percent(_margin(change)), *levels]


def _status(change: Change) -> str:
    if change.accepted or change.muted:
        return f"accepted: {change.accepted}" if change.accepted else f"muted: {change.muted}"
    return "since undone" if change.reverted else ""


def note_on(change: Change) -> str:
    times = (
        f"{_PART_NAMES[part.metric]} {number(part.before, 4)} → {number(part.after, 4)} ms"
        for part in change.latencies
    )
    return "; ".join(filter(None, ["share passing" * change.of_statuses, *times, _status(change)]))


def _hints(hints: list[Hint], options: Mapping[str, object]) -> Iterator[Block]:
    yield Heading("Short series, first run against last (single runs, so noise is not ruled out)")
    rows: list[list[Cell]] = [
        [
            series_name(hint.model, hint.label),
            hint.metric,
            str(hint.n),
            number(hint.first),
            number(hint.last),
            percent(hint.change_pct, signed=True),
            Span(hint.kind, _TONES[hint.kind]),
        ]
        for hint in hints[:_MOST_HINTS]
    ]
    yield Table(["model", "metric", "runs", "first", "last", "change", "if real"], rows)
    yield Verbatim(shlex.join(["logscan", "compare", *hints[0].jobs, *as_flags(options)]))
