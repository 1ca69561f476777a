"""What `changes` says."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ..analysis.changepoints.changes import Change
from ..analysis.changepoints.events import WORST_KIND_FIRST, Event
from ..analysis.changepoints.rank_test import MIN_AT_END, MIN_POINTS
from ..analysis.changepoints.search import TOO_NOISY_PCT, FoundChanges, Hint
from ..analysis.environment import MACHINE_FIELDS
from ..analysis.run_order import SameCode
from .names import series_name, series_table
from .view import Block, Cell, Facts, Heading, Paragraph, Span, Table, Tone, Verbatim, View
from .wording import amount, change_in_words, count, minute, number, percent

_TONES: dict[str, Tone] = {"regression": "bad", "improvement": "good", "change": "warn", "switch": "dim"}
_NOUNS = {
    "switch": ("switch of settings", "switches of settings"),
    "workload": ("change of workload", "changes of workload"),
}
_PART_NAMES = {"eager_latency_ms": "eager", "latency_ms": "compiled"}
_MOST_HINTS = 10
_MOST_DIFFERENCES = 8


def changes_view(
    found: FoundChanges,
    top: int,
    only_regressions: bool,
    flags: Sequence[str],
    reruns: Mapping[int, str],
) -> View:
    """`flags` are what a suggested command needs to find the same store.

    `reruns` holds the command that re-runs an event, by its number.
    """
    events = found.events
    blocks: list[Block] = [
        Paragraph(" ".join(filter(None, [_summary(found, len(events), only_regressions), omissions(found)])))
    ]
    for event in events[:top]:
        blocks += event_blocks(event, top)
        # Advice on how to make a series runnable is given once.
        if (command := reruns.get(event.number)) and (command[0] != "#" or event.number == min(reruns)):
            blocks.append(Verbatim(command))
    if events[top:]:
        rest = f"{count(len(events) - top, 'more event')}."
        blocks.append(
            Paragraph(f"{rest} See them with --top {len(events)} or --format csv, or name a model.")
        )
    if found.hints and not events:
        blocks += _hints(found.hints, flags)
    return View(found.changes, blocks)


def omissions(found: FoundChanges) -> str:
    """What could not be judged, or is not listed."""
    short = f"Not searched: {count(found.too_short, 'series', 'series')} with fewer than {MIN_POINTS} runs."
    decided = f"Not listed: {count(found.set_aside, 'change')}, accepted or muted (--all)."
    filtered = f"Not listed: {count(found.filtered, 'change')} outside --since, --until or --min-change."
    undated = f"The runs of {count(found.undated, 'change')} have no time, so no range holds them."
    unseen = f"in which a new slowdown of {TOO_NOISY_PCT}% could go unseen"
    noisy = f"Too noisy to judge: {count(found.too_noisy, 'series', 'series')}, {unseen}."
    notes = {
        noisy: found.too_noisy,
        short: found.too_short,
        decided: found.set_aside,
        filtered: found.filtered,
        undated: found.undated,
    }
    return " ".join(note for note, n in notes.items() if n)


def size_of(change: Change) -> str:
    if change.of_statuses:
        return f"{change.before:.0%} to {change.after:.0%} passing" + (
            f" ({change.failure})" if change.failure else ""
        )
    if change.change_pct is None or change.interval_pct is None:
        return f"{number(change.before)} to {number(change.after)}"
    return change_in_words(change.change_pct, change.interval_pct)


def in_a_sentence(change: Change) -> Span:
    """One change, for a page that is about its series."""
    where = f"at {_run_name(change)}"
    if change.shape == "drift":
        where = f"drifting over runs {change.index} to {change.index_range[1] + 1}"
    kind = "" if change.kind == "change" else f"{_NOUNS.get(_sort_of(change), [change.kind])[0]}, "
    notes = [_status(change), *(f"{d.field} {d.from_to}" for d in change.differences[:3])]
    notes += [f"due to the {change.cause}"] * bool(change.cause)
    text = "; ".join(filter(None, [f"{kind}{size_of(change)}, {where}", *notes]))
    return Span(text, None if change.accepted else _TONES[change.kind], change.compare_url)


def _run_name(change: Change) -> str:
    name = change.commit_after[:10] if change.commit_after else f"job {change.job_after}"
    return f"run {change.index + 1} ({name})"


def _summary(found: FoundChanges, events: int, only_regressions: bool) -> str:
    if not found.searched:
        return "Too few runs to tell a change from noise." if found.too_short else "Nothing to search."
    series = count(found.searched, "series", "series")
    if not events:
        what = "regression" if only_regressions else "change"
        other = "other " * bool(found.set_aside or found.filtered)
        if found.too_noisy > found.searched / 2:
            return f"This history is too noisy to judge: no {other}{what} stands out in {series}."
        size = f"The search would find a slowdown of {percent(found.detectable_pct)} in the median series. "
        lasting = f"A shift counts once it has held for {MIN_AT_END} runs; `logscan check` judges a new one."
        return f"No {other}lasting {what} in {series}. {size * bool(found.detectable_pct)}{lasting}"
    return f"{count_kinds(found.changes)} in {count(events, 'event')}, from {series}."


def _sort_of(change: Change) -> str:
    return "workload" if change.cause == "workload" else change.kind


def count_kinds(changes: Sequence[Change]) -> str:
    tally = Counter(map(_sort_of, changes))
    sorts = (sort for sort in (*WORST_KIND_FIRST, "workload") if tally[sort])
    return ", ".join(count(tally[sort], *_NOUNS.get(sort, (sort,))) for sort in sorts)


def event_title(event: Event) -> str:
    """What happened, and to which models: "26 regressions in Qwen3.5"."""
    own, others = event.own, [change for change in event.changes if change.kind != event.kind]
    models = list(dict.fromkeys(change.model for change in own))
    title = f"{count_kinds(own)} in {models[0] if len(models) == 1 else count(len(models), 'model')}"
    fates = Counter(filter(None, map(_fate, own)))
    over = ", ".join(fate if n == len(own) else f"{n:,} {fate}" for fate, n in fates.items())
    return ", ".join(filter(None, [title + f" ({over})" * bool(over), count_kinds(others)]))


def _fate(change: Change) -> str | None:
    """Why it no longer stands."""
    if change.reverted or change.stopped:
        return "since undone" if change.reverted else "since stopped reporting"
    return "back at the earlier level" if change.is_recovery else None


def event_blocks(event: Event, most: int) -> Iterator[Block]:
    lead, changes = event.lead, event.changes
    when = f", {time_of(lead)}" if lead.time else ""
    yield Heading(f"Event {event.number}{when}: {event_title(event)}")
    yield Facts([*location_of(lead), *environment_of(lead, changes)])
    restating = defaultdict(list)
    for change in changes:
        restating[change.model, change.label, change.machine, change.restates].append(change.metric)
    shown = [change for change in changes if not change.restates]
    one_fate = len(set(map(_fate, event.own))) == 1  # the title then tells it
    yield series_table(
        [
            (
                series_name(c.model, c.label),
                c.metric,
                _row(
                    c,
                    event,
                    restating[c.model, c.label, c.machine, c.metric],
                    c.kind == event.kind and one_fate,
                ),
            )
            for c in shown[:most]
        ]
    )
    if shown[most:]:
        yield Paragraph(Span(f"and {len(shown) - most:,} more series (--format csv lists all)", "dim"))


def time_of(change: Change) -> str:
    return "drifting from " * (change.shape == "drift") + minute(change.time)


def commits_in_words(old: str, new: str, same_code: SameCode | None) -> str:
    if same_code == "same-commit":
        return f"{old[:10]} on both sides, so its code is not the cause"
    return f"{old[:10]}..{new[:10]}" + " change only documentation, so the code is not the cause" * bool(
        same_code
    )


def location_of(change: Change) -> Iterator[tuple[str, Cell]]:
    old, new = change.commit_range
    if old and new:
        yield "commits", commits_in_words(old, new, change.same_code)
    if not (old and new) and not change.job_after.startswith("row-"):
        yield "jobs", f"{change.job_before} to {change.job_after}"
    yield "compare", Span(change.compare_url, url=change.compare_url) if change.compare_url else None
    first, last = (index + 1 for index in change.index_range)
    if change.shape == "drift":
        yield "position", f"a drift over runs {first - 1} to {last}, with no one commit to blame"
    elif first != last:
        yield "position", f"likeliest at {_run_name(change)}, but could be any of runs {first} to {last}"


def environment_of(lead: Change, changes: list[Change]) -> Iterator[tuple[str, Cell]]:
    """Code or machine: what else differs, and what the runners show."""
    # A flag can differ for one series alone, so each difference says how many share it.
    seen = Counter(difference for change in changes for difference in change.differences)
    for difference, n in seen.most_common(_MOST_DIFFERENCES):
        share = f" (in {n} of {len(changes)} series)" if n < len(changes) else ""
        if difference.field == "variant":
            yield "settings", f"{difference.from_to}{share}"
        else:
            yield "also differs", f"{difference.field}: {difference.from_to}{share}"
    if len(seen) > _MOST_DIFFERENCES:
        yield "", f"and {len(seen) - _MOST_DIFFERENCES} more (--format json)"
    if lead.cause == "workload":
        yield "cause", Span("the workload changed, by enough to account for the move", "warn")
    elif lead.cause:
        why = "the mix changed, and machines that ran on both sides did not move"
        yield "cause", Span(f"the {lead.cause}, not the code: {why}", "warn")
    elif any(difference.field in MACHINE_FIELDS for difference in lead.differences):
        yield "machine", "it changed at the same time. Run both commits on one machine to tell which it was"
    elif lead.same_runners:
        yield "runner", "not the cause: the same runners show both levels"


def _row(change: Change, event: Event, restating: list[str], fate_is_told: bool) -> dict[str, Cell]:
    before, after = (
        f"{x:.0%} pass" if change.of_statuses else amount(x, change.series.unit, 4)
        for x in (change.before, change.after)
    )
    size = percent(change.change_pct, signed=True)
    if change.of_statuses:
        size = "fails" if change.after < change.before else "passes"
    interval = change.interval_pct and " to ".join(percent(end, signed=True) for end in change.interval_pct)
    likewise = restating and f"likewise {', '.join(restating)}"
    notes = note_on(change, with_fate=not fate_is_told), own_range(change, event), likewise or None
    return {
        "change": Span(size, _TONES[change.kind]),
        "95% interval": interval,
        "before": before,
        "after": after,
        "note": "; ".join(filter(None, notes)),
    }


def own_range(change: Change, event: Event) -> str | None:
    """For a member that skipped the event's runs, or is likelier to have moved at another."""
    old, new = change.commit_range
    if change.shape == "drift":
        return None if event.lead.shape == "drift" else "or a drift: too few runs to tell"
    if event.holds(change):
        return None
    return (
        f"in {old[:10]}..{new[:10]}"
        if old and new and old != new
        else f"first seen in job {change.job_after}"
    )


def _status(change: Change, with_fate: bool = True) -> str:
    if change.accepted or change.muted:
        return f"accepted: {change.accepted}" if change.accepted else f"muted: {change.muted}"
    return (with_fate and _fate(change)) or ""


def note_on(change: Change, with_fate: bool = True) -> str:
    times = (
        f"{_PART_NAMES[part.metric]} {number(part.before, 4)} → {number(part.after, 4)} ms"
        for part in change.latencies
    )
    machine = change.machine and f"on {change.machine}"
    return "; ".join(filter(None, [change.failure, machine, *times, _status(change, with_fate)]))


def _hints(hints: list[Hint], flags: Sequence[str]) -> Iterator[Block]:
    yield Heading("Short series, first run against last (single runs, so noise is not ruled out)")
    rows: list[list[Cell]] = [
        [
            series_name(hint.model, hint.label),
            hint.metric,
            str(hint.n),
            amount(hint.first, hint.unit),
            amount(hint.last, hint.unit),
            percent(hint.change_pct, signed=True),
            Span(hint.kind, _TONES[hint.kind]),
        ]
        for hint in hints[:_MOST_HINTS]
    ]
    yield Table(["model", "metric", "runs", "first", "last", "change", "if real"], rows)
    yield Verbatim(shlex.join(["logscan", "compare", *hints[0].jobs, *flags]))
