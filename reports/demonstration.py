"""What `demo` says: each step as its own command would print it."""

import shlex
from dataclasses import dataclass

from ..analysis.stats import SeriesStats
from ..ingest.summary import Collected
from ..rerun.plans import Plan
from .collected import summary_view
from .reruns import plan_view
from .stats import stats_view
from .view import Paragraph, Span, Verbatim, View


@dataclass(frozen=True)
class Demonstration:
    note: str
    fetch: Collected
    stats: list[SeriesStats]
    plan: Plan
    store: str | None  # where it was kept, if it was


def demo_view(demo: Demonstration) -> View:
    series = demo.stats[0]
    if demo.store is None:
        advice, command = (
            "Nothing was kept. To try the other commands on these runs:",
            ["demo", "--store", "demo"],
        )
    else:
        advice, command = "The runs are kept. Try:", ["threshold", series.model, "--store", demo.store]
    blocks = [
        Paragraph(Span(demo.note, "warn")),
        Verbatim(f"$ logscan fetch --query last-{demo.fetch.jobs}"),
        *summary_view(demo.fetch).blocks,
        Verbatim(f"$ logscan stats {series.model} --threshold {series.threshold}"),
        *stats_view(demo.stats).blocks,
        Verbatim(f"$ logscan reproduce {demo.plan.job_id} --plan"),
        *plan_view(demo.plan).blocks,
        Paragraph(advice),
        Verbatim(shlex.join(["logscan", *command])),
    ]
    return View(demo, blocks)
