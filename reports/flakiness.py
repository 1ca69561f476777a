"""What `flaky` says."""

from collections import Counter
from collections.abc import Sequence

from ..analysis.flakiness import FlakySeries, outlier_jobs
from ..analysis.verdicts import Verdict
from .names import series_name
from .view import Block, Cell, Heading, Paragraph, Span, Table, Tone, View
from .wording import count, percent, share

VERDICT_TONES: dict[Verdict, Tone] = {
    "failing": "bad",
    "flaky": "bad",
    "noisy": "bad",
    "bimodal": "bad",
    "stopped": "warn",
    "stepped": "warn",
    "drifting": "warn",
    "stable": "good",
    "insufficient": "dim",
}


def flaky_view(ranked: Sequence[FlakySeries], top: int) -> View:
    tally = Counter(series.verdict for series in ranked)
    verdicts = ", ".join(f"{tally[verdict]:,} {verdict}" for verdict in VERDICT_TONES if tally[verdict])
    blocks: list[Block] = [Paragraph(f"{count(len(ranked), 'series', 'series')}: {verdicts or 'none'}.")]
    checks = [series for series in ranked[:top] if series.flakiness.fail_rate is not None]
    numbers = [series for series in ranked[:top] if series.flakiness.fail_rate is None]
    if checks:
        rows = [
            [
                *_name(s),
                share(s.flakiness.fail_rate),
                share(s.flakiness.flip_rate),
                str(s.flakiness.split_commits),
            ]
            for s in checks
        ]
        blocks.append(Heading("Failures (a split commit both passed and failed)"))
        blocks.append(Table(["model", "metric", "runs", "verdict", "fails", "flips", "split commits"], rows))
    if numbers:
        blocks += _numbers(numbers)
    if ranked[top:]:
        blocks.append(
            Paragraph(f"{len(ranked) - top:,} more. See them with --top {len(ranked)} or --format csv.")
        )
    if jobs := outlier_jobs(ranked)[:top]:
        blocks.append(Heading("Jobs that are outliers in many series"))
        blocks.append(Table(["job", "series"], [[job, f"{n:,}"] for job, n in jobs]))
        blocks.append(Paragraph("If their machine was at fault, list them as [[excluded]] in logscan.toml."))
    return View(ranked, blocks)


def _numbers(ranked: Sequence[FlakySeries]) -> list[Block]:
    shared = any(series.flakiness.own_noise_pct is not None for series in ranked)
    rows = [
        [
            *_name(series),
            percent(measured.noise_pct),
            *[percent(measured.own_noise_pct or measured.noise_pct)] * shared,
            share(measured.outlier_rate),
        ]
        for series in ranked
        for measured in [series.flakiness]
    ]
    own = "Whole jobs are fast or slow together. Own noise is what is left without that."
    return [
        Heading("Numbers (noise is one robust deviation, with lasting changes taken out)"),
        Table(["model", "metric", "runs", "verdict", "noise", *["own noise"] * shared, "outliers"], rows),
        *[Paragraph(own)] * shared,
    ]


def _name(series: FlakySeries) -> list[Cell]:
    verdict = Span(series.verdict, VERDICT_TONES[series.verdict])
    return [series_name(series.model, series.label), series.metric, f"{series.n:,}", verdict]
