"""What `demo` says: each step as its own command would print it."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ..analysis.changepoints.changes import Change
from ..analysis.changepoints.events import group_events
from ..analysis.gates.judgement import Judgement
from ..analysis.run_order import RunOrder
from ..analysis.stats import SeriesStats
from ..rerun.plans import Plan
from ..store.ingest.summary import Collected
from .changes import event_blocks
from .checks import check_view
from .collected import summary_view
from .reruns import plan_view
from .stats import stats_view
from .view import Block, Heading, Paragraph, Span, Verbatim, View

_INTRODUCTION = "This demo has two parts. It runs offline, and leaves your store alone."
_SERVING = (
    "These logs and their numbers are made up: a month of nightly vLLM sweeps in which one model got slower, "
    "and a pull request that slows the other. There is no configuration."
)


@dataclass(frozen=True)
class ServingDemonstration:
    imported: Collected
    metric: str
    changes: list[Change]
    check: list[Judgement]
    report: str | None  # where it was written, if it was


@dataclass(frozen=True)
class Demonstration:
    note: str
    fetch: Collected
    stats: list[SeriesStats]
    plan: Plan
    store: str | None  # where it was kept, if it was
    serving: ServingDemonstration | None = None


def demo_view(demo: Demonstration) -> View:
    serving = _serving(demo.serving) if demo.serving else ()
    return View(demo, [Paragraph(_INTRODUCTION), *_smoke_test(demo), *serving, *_next_steps(demo)])


def _smoke_test(demo: Demonstration) -> Iterator[Block]:
    series = demo.stats[0]
    yield Heading("1. How noisy is PyTorch's smoke test?")
    yield Paragraph(Span(demo.note, "warn"))
    yield Verbatim(f"$ logscan fetch --query last-{demo.fetch.jobs}")
    yield from summary_view(demo.fetch).blocks
    yield Verbatim(f"$ logscan stats {series.model} --threshold {series.threshold}")
    yield from stats_view(demo.stats).blocks
    yield Verbatim(f"$ logscan reproduce {demo.plan.job_id} --plan")
    yield from plan_view(demo.plan).blocks


def _serving(demo: ServingDemonstration) -> Iterator[Block]:
    yield Heading("2. Find a regression in an LLM server, and stop the next one")
    yield Paragraph(Span(_SERVING, "warn"))
    yield Verbatim("$ logscan import logs/")
    yield from summary_view(demo.imported).blocks
    yield Verbatim(f"$ logscan changes --metric {demo.metric}")
    for event in group_events(demo.changes, RunOrder()):
        yield from event_blocks(event, len(event.changes))
    yield Verbatim(f"$ logscan check pull-request.log --metric {demo.metric}")
    yield from check_view(demo.check).blocks
    if demo.report:
        yield Verbatim(f"$ logscan report -o {shlex.quote(Path(demo.report).name)}")
        yield Paragraph("Open the report in a browser:")
        yield Verbatim(Path(demo.report).as_uri())


def _next_steps(demo: Demonstration) -> Iterator[Block]:
    if demo.store is None:
        yield Paragraph("The runs were not kept. To try the other commands on them:")
        yield Verbatim("logscan demo --store demo")
    else:
        yield Paragraph("The runs are kept. Try:")
        commands = (
            ["logscan", "threshold", demo.stats[0].model, "--store", demo.store],
            ["logscan", "stats", "--store", str(Path(demo.store, "serving", "store"))],
        )
        yield Verbatim("\n".join(map(shlex.join, commands)))
