"""What `stats --since` says of the whole store: a period on one screen, with no path of this machine."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from ..analysis.changepoints.events import Event
from ..analysis.gates.judgement import percent_change
from ..core.errors import first_few
from ..core.series_key import SeriesKey
from .changes import commits_in_words, size_of
from .names import series_names, series_table
from .view import Block, Cell, Facts, Heading, Paragraph, Span, View
from .wording import amount, count, percent

_MOST_HEADLINES = 10
_MOST_EVENTS = 5
_MOST_NAMES = 4


class Headline(NamedTuple):
    key: SeriesKey
    machine: str | None  # as "gpu=A100", where machines take turns
    before: float | None  # the level before the period
    latest: float | None
    note: str | None  # a failure, or what a summary says of its value


@dataclass(frozen=True, kw_only=True)
class Period:
    first: datetime
    last: datetime
    jobs: int
    models: int
    headlines: list[Headline]  # the most telling first
    regressions: list[Event]  # those that began in the period and still stand
    older: int  # those from before it that still stand
    improvements: int
    too_short: int  # series with too few runs to search
    unconfirmed: list[SeriesKey]  # the gate fails their newest runs, which are too few to be a lasting change
    failing: list[SeriesKey]
    stopped: list[SeriesKey]
    new: list[SeriesKey]


def period_view(period: Period) -> View:
    p = period
    standing = count(len(p.regressions), "new regression") if p.regressions else "no new lasting regression"
    others = [f"{count(p.older, 'older regression')} not undone"] * bool(p.older)
    others += [count(p.improvements, "improvement")] * bool(p.improvements)
    others += [f"{p.too_short:,} series with too few runs to judge"] * bool(p.too_short)
    blocks: list[Block] = [
        Heading(f"Benchmarks, {p.first:%Y-%m-%d} to {p.last:%Y-%m-%d}"),
        Paragraph(f"{count(p.jobs, 'job')} of {count(p.models, 'model')}: {', '.join([standing, *others])}."),
        *_headlines(p.headlines),
    ]
    if p.regressions:
        more = f", the worst {_MOST_EVENTS} (logscan changes lists all)" * (len(p.regressions) > _MOST_EVENTS)
        blocks += [
            Heading(f"Regressed and still standing{more}"),
            Facts([*map(_event, p.regressions[:_MOST_EVENTS])]),
        ]
    lists = {
        "worse in the newest runs": p.unconfirmed,
        "failing": p.failing,
        "stopped": p.stopped,
        "new": p.new,
    }
    if any(lists.values()):
        blocks.append(Facts([(label, _models(keys)) for label, keys in lists.items() if keys]))
    return View(period, blocks)


def _headlines(headlines: Sequence[Headline]) -> Iterator[Block]:
    rows = []
    for name, one in zip(
        series_names([one.key for one in headlines]), headlines[:_MOST_HEADLINES], strict=False
    ):
        change = None if one.before is None or one.latest is None else percent_change(one.before, one.latest)
        cells: dict[str, Cell] = {
            "before": None if one.before is None else amount(one.before, one.key.unit, 4, like=one.latest),
            "latest": amount(one.latest, one.key.unit, 4),
            "change": None if change is None else percent(change, signed=True),
            "note": one.note,
        }
        rows.append((f"{name} on {one.machine}" if one.machine else name, one.key.metric, cells))
    if rows:
        yield series_table(rows)
    if more := len(headlines[_MOST_HEADLINES:]):
        yield Paragraph(Span(f"{more:,} more numbers: choose with --metric or --where.", "dim"))


def _event(event: Event) -> tuple[str, Cell]:
    lead, standing = event.lead, [change for change in event.own if change.stands]
    # One that most likely moved at other commits would put the wrong name on the event.
    worst = max(standing, key=event.holds)
    text = f"{series_names([worst.series])[0]} {worst.metric} {size_of(worst)}"
    text += f" on {worst.machine}" if worst.machine else ""
    text += f", and {len(standing) - 1:,} more series" * (len(standing) > 1)
    old, new = lead.commit_range
    if old and new:
        text += ("; " if lead.same_code else ", in ") + commits_in_words(old, new, lead.same_code)
    text += "".join(f"; {d.field} {d.from_to}" for d in lead.differences[:2])
    return f"{lead.time:%Y-%m-%d}" if lead.time else "undated", Span(text, "bad", lead.compare_url)


def _models(keys: Sequence[SeriesKey]) -> str:
    return f"{first_few(dict.fromkeys(key.model for key in keys), _MOST_NAMES)} ({len(keys):,} series)"
