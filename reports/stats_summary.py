"""What `stats` says of many series: a line each, those that need a look first."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from ..analysis.stats import SeriesStats
from ..analysis.variants import key_labels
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
    return {
        "model": series_name(one.model, label) if with_model else None,
        "metric": one.metric if with_model else series_name(one.metric, label),
        "runs": f"{one.n:,}",
        "median": amount(median, one.unit),
        "latest": latest.get("status") or amount(latest.get("value"), one.unit, like=median),
        "noise": percent(one.flakiness.noise_pct),
        "verdict": Span(one.verdict + ", muted" * bool(one.muted), VERDICT_TONES[one.verdict]),
        "suspicious": f"{len(one.suspicious):,}",
    }


def _needs_a_look(one: SeriesStats) -> tuple[bool, float, float, bool]:
    """Failures first, then the largest change or outlier."""
    moves = [abs(change.change_pct or 0) for change in one.changes]
    moves += [100 * abs(p.value / p.level - 1) for p in one.suspicious if p.value is not None and p.level]
    return (
        bool(one.muted),
        -(one.flakiness.fail_rate or 0),
        -max(moves, default=0),
        one.verdict == "insufficient",
    )


def _command_for(one: SeriesStats, found: Sequence[SeriesStats], flags: Mapping[str, object]) -> str:
    kin = [other.series for other in found if other.series[:2] == one.series[:2]]
    own = one.series._asdict()
    where = {
        name: v for name, v in own.items() if name != "params" and any(getattr(k, name) != v for k in kin)
    }
    where |= one.series.params if kin[1:] else {}
    words = as_flags({"metric": one.metric, **flags})
    words += [word for name, v in where.items() for word in ("--where", f"{name}={'' if v is None else v}")]
    # A model's name may look like a flag.
    return shlex.join(
        ["logscan", "stats", *([*words, "--", one.model] if one.model[:1] == "-" else [one.model, *words])]
    )
