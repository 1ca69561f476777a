"""What `stats` says of many series: a line each, those that need a look first."""

import math
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from ..analysis.stats import SeriesStats
from ..analysis.variants import key_labels
from ..core.series_key import differing_names
from ..rerun.settings import as_flags
from .flakiness import VERDICT_TONES
from .names import series_name
from .view import Block, Cell, Paragraph, Span, Verbatim, filled_columns
from .wording import amount, count, percent

_MOST_LINES = 40


def summary(found: Sequence[SeriesStats], flags: Mapping[str, object]) -> Iterator[Block]:
    models = count(len({one.model for one in found}), "model")
    verdicts = ", ".join(f"{n:,} {verdict}" for verdict, n in Counter(s.verdict for s in found).most_common())
    yield Paragraph(f"{count(len(found), 'series', 'series')} of {models}: {verdicts}.")
    ranked = sorted(found, key=_needs_a_look)
    yield from overview(ranked, with_model=True)
    yield Paragraph("For one series in full, with its suspicious runs:")
    yield Verbatim(_command_for(ranked[0], found, flags))


def overview(found: Sequence[SeriesStats], *, with_model: bool) -> Iterator[Block]:
    labels = key_labels([one.series for one in found])
    yield filled_columns(
        [_line(one, label, with_model) for one, label in zip(found[:_MOST_LINES], labels, strict=False)]
    )
    if more := len(found[_MOST_LINES:]):
        yield Paragraph(f"{more:,} more: narrow with MODEL, --metric or --where, or use --format csv.")


def _line(one: SeriesStats, label: str, with_model: bool) -> dict[str, Cell]:
    median, latest = one.percentiles["p50"], one.detail.points.row(-1, named=True) if one.n else {}
    noise = one.flakiness.noise_pct
    return {
        "model": series_name(one.model, label) if with_model else None,
        "metric": one.metric if with_model else series_name(one.metric, label),
        "runs": f"{one.n:,}",
        "median": None if median is None else amount(median, one.unit),
        "latest": latest.get("status") or amount(latest.get("value"), one.unit, like=median),
        "noise": None if noise is None else percent(noise),
        "verdict": Span(one.verdict + ", muted" * bool(one.muted), VERDICT_TONES[one.verdict]),
        "suspicious": f"{len(one.suspicious):,}" if one.suspicious else None,
    }


def _needs_a_look(one: SeriesStats) -> tuple[object, ...]:
    """Failures first, then the largest lasting change for the worse, then the most suspicious runs."""
    worse = [c.change_pct for c in one.changes if c.kind != "improvement" and c.change_pct is not None]
    # A rate that halves is as bad as a time that doubles.
    worst = max((abs(math.log(max(1 + pct / 100, 1e-9))) for pct in worse), default=0)
    failing = one.flakiness.fail_rate or 0
    return (
        bool(one.muted),
        -failing,
        -worst,
        one.verdict == "insufficient",
        -len(one.suspicious),
        not one.mean,
    )


def _command_for(one: SeriesStats, found: Sequence[SeriesStats], flags: Mapping[str, object]) -> str:
    kin = [other.series for other in found if other.series.name == one.series.name]
    own = {"unit": one.series.unit, **one.series.stated()}
    where = {name: own.get(name) for name in differing_names(kin)}
    words = as_flags({"metric": one.metric, **flags})
    words += [word for name, v in where.items() for word in ("--where", f"{name}={'' if v is None else v}")]
    # A model's name may look like a flag.
    return shlex.join(
        ["logscan", "stats", *([*words, "--", one.model] if one.model[:1] == "-" else [one.model, *words])]
    )
