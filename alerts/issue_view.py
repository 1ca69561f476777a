"""The issue that `watch` keeps for an event."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..core.errors import first_few
from ..reports import charts
from ..reports.changes import commits_in_words
from ..reports.names import series_name
from ..reports.view import Block, Cell, Facts, Heading, Paragraph, Span, Table, Verbatim, filled_columns
from ..reports.wording import amount, count, minute, percent
from ..scrapers.forge import ForgeCommit
from .finding_status import SeriesCase, lead_of
from .results import AffectedSeries, WatchedEvent

_MOST_SERIES = 15
_MOST_DIFFERENCES = 8
_CHARTED_RUNS, _CHARTED_BEFORE = 60, 20
_NOT_REPRODUCED = "not-reproduced: it did not show here, so the cause may lie in CI's machines"


@dataclass(frozen=True, kw_only=True)
class IssueDetails:
    """What an issue says that the history does not hold."""

    commits: Sequence[dict[str, Cell]] = ()  # the rows of a table
    more_commits: int = 0
    culprit: ForgeCommit | None = None
    commands: Sequence[str] = ()
    listed: Sequence[WatchedEvent] = ()


def title_of(event: WatchedEvent) -> str:
    """The model that suffered most, and how: "hf_Bert: speedup -5.1%"."""
    series = _named_in_title(event)
    own = [one for one in series if one.series.model == series[0].series.model]
    shown, model = series[_typical(event)], own[0].series.model
    others = len({one.series.model for one in series}) - 1
    also = f" and {count(others, 'other model')}" * bool(others)
    if event.ci_has_stopped:
        return f"All benchmarks{f' of {event.alert.repo}' * bool(event.alert.repo)} stopped reporting"
    if shown.verdict == "missing":
        return f"{model}{also}: {count(len(series), 'series', 'series')} stopped reporting"
    what = f"{shown.series.metric} {_size(shown)}" if shown.verdict == "regression" else _size(shown)
    if len(own) == 1:
        title = f"{series_name(model, shown.label)}: {what}"
    else:
        title = f"{model}: {len(own):,} series worse, {'typically' if own[2:] else 'up to'} {what}"
    return title + f"; also {count(others, 'other model')}" * bool(others)


def _named_in_title(event: WatchedEvent) -> list[AffectedSeries]:
    return event.standing if event.standing and event.alert.state != "closed" else event.series


def _typical(event: WatchedEvent) -> int:
    """The position of the first model's median series, since its worst is often an outlier."""
    series = _named_in_title(event)
    alike = (at for at, one in enumerate(series) if one.series.model == series[0].series.model)
    own = [at for at in alike if series[at].verdict == series[0].verdict]
    return own[(len(own) - 1) // 2]


def _size(one: AffectedSeries) -> str:
    if one.verdict == "regression":
        levels = " to ".join(amount(value, one.series.unit, 4) for value in (one.before, one.after))
        return levels if one.change_pct is None else percent(one.change_pct, signed=True)
    if one.verdict == "missing":
        return "no results"
    how_often = f" in {1 - one.after:.0%} of runs" * (one.after > 0)
    return f"fails{how_often}" + (f" ({one.failure})" if one.failure else "")


def evidence_of(event: WatchedEvent) -> str:
    runs = max((one.bad_runs for one in event.standing), default=0)
    if event.ci_has_stopped:
        return "no job has given any results since"
    if event.alert.is_silence:
        return "other jobs have run since, without these results"
    if any(one.lasting for one in event.standing):
        return f"a lasting change, seen in {count(runs, 'run')}"
    return f"{count(runs, 'run')} so far" + ", which may yet prove a spike" * (runs < 2)


def issue_blocks(event: WatchedEvent, details: IssueDetails) -> list[Block]:
    closed = event.alert.state == "closed"
    blocks: list[Block] = [Paragraph(Span(why_closed(event), "good"))] if closed else []
    blocks += [
        Facts(list(facts_of(event, details.culprit))),
        *series_table(event, _MOST_SERIES),
        *_chart(event.cases[_typical(event)]),
    ]
    if details.commits:
        blocks += [Heading("Commits in the range"), filled_columns(details.commits)]
        blocks += [Paragraph(f"and {details.more_commits:,} more")] * bool(details.more_commits)
    if not closed:
        blocks += _next_steps(event, details.commands)
    if details.listed:
        rows: list[list[Cell]] = [[minute(one.time), title_of(one)] for one in details.listed]
        blocks += [
            Heading("Also found by the first pass, with no issue of their own"),
            Table(["from", "what"], rows),
        ]
    upkeep = "logscan watch edits this issue, and closes it on recovery. If you close it, it stays closed."
    return blocks + [Paragraph(Span(upkeep, "dim"))] * (not closed)


def why_closed(event: WatchedEvent) -> str:
    outcome = Counter(one.outcome for one in event.series if one.outcome != "standing").most_common(1)[0][0]
    theirs = [one for one in event.series if one.outcome == outcome]
    if outcome == "switched":
        why = "the workload changed, by enough to account for the move"
    elif outcome != "recovered":
        why = f"{outcome} in logscan.toml ({theirs[0].note})"
    elif event.alert.is_silence:
        why = "recovered, as results have come again"
    elif max(one.bad_runs for one in theirs) == 1:
        why = "recovered after one run, so it was a spike or was undone at once"
    else:
        why = "recovered, as the newest runs are back at the earlier level"
    left = f" Not back yet: {len(event.standing):,} series, too few or too slight for an issue."
    return f"Closed: {why}." + left * bool(event.standing)


def facts_of(event: WatchedEvent, culprit: ForgeCommit | None = None) -> Iterator[tuple[str, Cell]]:
    when = f", {minute(event.time)} UTC" if event.time else ""
    job = "" if event.job.startswith("row-") and when else f"job {event.job}"
    yield (
        "last run" if event.alert.is_silence else "first bad run",
        Span((job + when).lstrip(", "), url=event.job_url),
    )
    if event.standing and event.alert.state != "closed":
        yield "evidence", evidence_of(event)
    if event.rerun_verdict:
        yield "re-run", _NOT_REPRODUCED if event.rerun_verdict == "not-reproduced" else event.rerun_verdict
        yield "", event.rerun_reason
    if event.culprit:
        name = f"{event.culprit[:10]} {event.alert.rerun.get('subject', '')}"
        yield "culprit", Span(name.strip(), url=culprit.url if culprit else None)
        if culprit and (pull := culprit.pull_request):
            yield "pull request", Span(f"#{pull.number}", url=pull.url)
    elif search := event.alert.rerun.get("search"):
        yield "bisection", search
    old, new = event.commit_range
    if old and new:
        yield "commits", Span(commits_in_words(old, new, event.same_code), url=event.compare_url)
    for one in event.differences[:_MOST_DIFFERENCES]:
        yield "also changed", f"{one.field}: {one.from_to}"
    if event.differences[_MOST_DIFFERENCES:]:
        yield "", f"and {len(event.differences) - _MOST_DIFFERENCES} more (`logscan changes` lists them)"
    models = Counter(one.series.model for one in event.standing)
    if len(models) > 1:
        yield "series by model", first_few([f"{m} ({n})" for m, n in models.most_common()], _MOST_SERIES)


def series_table(event: WatchedEvent, most: int) -> Iterator[Block]:
    rows = _silent_rows(event.series) if event.alert.is_silence else [_row(one) for one in event.series]
    yield filled_columns(rows[:most])
    if rows[most:]:
        yield Paragraph(Span(f"and {len(rows) - most:,} more", "dim"))


def _silent_rows(series: Sequence[AffectedSeries]) -> list[dict[str, Cell]]:
    metrics = defaultdict(list)
    for one in series:
        metrics[series_name(one.series.model, one.label), one.outcome].append(one.series.metric)
    return [
        {"benchmark": name, "no results for": ", ".join(lost), "now": None if now == "standing" else now}
        for (name, now), lost in metrics.items()
    ]


def _name(one: AffectedSeries) -> str:
    return f"{series_name(one.series.model, one.label)} {one.series.metric}"


def _row(one: AffectedSeries) -> dict[str, Cell]:
    levels = one.verdict == "regression"
    return {
        "series": _name(one),
        "change": Span(_size(one), "bad" if one.outcome == "standing" else None),
        "before": amount(one.before, one.series.unit, 4) if levels else None,
        "after": amount(one.after, one.series.unit, 4, like=one.before) if levels else None,
        "now": None if one.outcome == "standing" else one.outcome,
    }


def _chart(case: SeriesCase) -> Iterator[Block]:
    first = max(case.start - _CHARTED_BEFORE, len(case.readings) - _CHARTED_RUNS, 0)
    values, key = case.readings[first:], case.timeline.key
    name = f"{series_name(key.model, case.timeline.labelled.label)} {key.metric}"
    if case.finding.verdict == "failing":
        yield Paragraph(f"{name}, oldest first; x is a failure:")
        yield Verbatim(charts.outcomes(values > 0))
    elif case.finding.verdict == "regression":
        cut = int((~np.isnan(values[: max(case.start - first, 0)])).sum())
        values = values[~np.isnan(values)]
        if len(values) and values.min() < values.max():
            cuts = [cut] * (0 < cut < len(values))
            unit = f" in {key.unit}" * (key.unit not in (None, "x", "count"))
            yield Paragraph(f"{name}{unit}, oldest first" + "; ^ is the first bad run" * len(cuts) + ":")
            yield Verbatim(charts.trend(values, [], cuts))


def _next_steps(event: WatchedEvent, commands: Sequence[str]) -> Iterator[Block]:
    yield Heading("What to do")
    if commands:
        yield Verbatim("\n".join(commands))
    models = {one.series.model for one in event.series}
    model = [f"model = {json.dumps(models.pop(), ensure_ascii=False)}"] if len(models) == 1 else []
    if event.ci_has_stopped:
        yield Paragraph(
            "See whether the workflow still runs, its runners are online, and logscan can fetch its jobs. "
            "If the benchmarks were retired, close this issue."
        )
        return
    if event.alert.is_silence:
        yield Paragraph("See whether their job still runs them. If they were retired, close this issue.")
        return
    lead, (old, new) = lead_of(event.cases), event.commit_range
    run = lead.timeline.run(min(lead.start, len(lead.readings) - 1))
    at = (
        f"commit = {json.dumps(run.commit)}"
        if run.commit and old != new
        else f"job = {json.dumps(run.job_id)}"
    )
    yield Paragraph(
        "If the change is intended, add this to logscan.toml, and the next pass closes the issue:"
    )
    yield Verbatim("\n".join(["[[accepted]]", *model, at, 'reason = "..."']))
