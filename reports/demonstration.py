"""What `demo` says: the main lines of what each step's own command would print."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ..analysis.changepoints.changes import Change
from ..analysis.changepoints.events import group_events
from ..analysis.gates.judgement import Judgement
from ..analysis.run_order import RunOrder
from ..analysis.stats import SeriesStats
from ..rerun.bisection.results import Bisection
from ..rerun.plans import Plan
from ..rerun.results import Rerun
from ..store.ingest.summary import Collected
from .bisection import bisection_view
from .changes import event_blocks
from .checks import check_view
from .reruns import rerun_view
from .stats import stats_view
from .view import Block, Facts, Heading, Paragraph, Span, Table, Verbatim, View

_INTRODUCTION = "This demo runs offline, leaves your store alone, and shortens each output."
_SERVING = "These logs are made up: a month of nightly vLLM sweeps, and a pull request."
_BISECTED = "The repository and its CI logs are made up. The re-runs are measured here, now."


@dataclass(frozen=True)
class ServingDemonstration:
    imported: Collected
    metric: str
    changes: list[Change]
    check: list[Judgement]
    report: str | None  # where it was written, if it was


@dataclass(frozen=True)
class RerunDemonstration:
    reproduced: Rerun
    bisected: Bisection


@dataclass(frozen=True)
class Demonstration:
    note: str
    fetch: Collected
    stats: list[SeriesStats]
    plan: Plan
    store: str | None  # where it was kept, if it was
    serving: ServingDemonstration
    reruns: RerunDemonstration | None  # None if they could not run, as without git


def demo_view(demo: Demonstration) -> View:
    reruns = _reruns(demo.reruns) if demo.reruns else ()
    parts = *_smoke_test(demo), *_serving(demo.serving), *reruns
    return View(demo, [Paragraph(_INTRODUCTION), *parts, *_next_steps(demo)])


def _facts(view: View, *labels: str) -> Facts:
    pairs = (pair for block in view.blocks if isinstance(block, Facts) for pair in block.pairs)
    return Facts([pair for pair in pairs if pair[0] in labels])


def _smoke_test(demo: Demonstration) -> Iterator[Block]:
    series, described = demo.stats[0], stats_view(demo.stats)
    yield Heading("1. How noisy is PyTorch's smoke test?")
    yield Paragraph(Span(demo.note, "warn"))
    fetch = f"fetch --query last-{demo.fetch.jobs}"
    stats = f"stats {series.model} --threshold {series.threshold}"
    yield Verbatim(f"$ logscan {fetch}\n$ logscan {stats}")
    yield _facts(described, "verdict", "runs", "noise", f"floor {series.threshold}")
    yield next(block for block in described.blocks if isinstance(block, Table))


def _serving(demo: ServingDemonstration) -> Iterator[Block]:
    yield Heading("2. Find a regression in an LLM server, and stop the next one")
    yield Paragraph(Span(_SERVING, "warn"))
    yield Verbatim(f"$ logscan import logs/\n$ logscan changes --metric {demo.metric}")
    for event in group_events(demo.changes, RunOrder()):
        yield from event_blocks(event, len(event.changes))
    yield Verbatim(f"$ logscan check pull-request.log --metric {demo.metric}")
    yield from check_view(demo.check).blocks[:2]


def _reruns(demo: RerunDemonstration) -> Iterator[Block]:
    yield Heading("3. Confirm a slow job, and find its commit")
    yield Paragraph(Span(_BISECTED, "warn"))
    yield Verbatim(f"$ logscan reproduce {demo.reproduced.plan.job_id}")
    yield _facts(rerun_view(demo.reproduced), "change", "verdict")
    yield Verbatim(f"$ logscan bisect {demo.reproduced.plan.job_id}")
    yield _facts(bisection_view(demo.bisected), "verdict", "range", "treatment")


def _next_steps(demo: Demonstration) -> Iterator[Block]:
    if demo.serving.report:
        yield Paragraph("Open the serving project's report in a browser:")
        yield Verbatim(Path(demo.serving.report).as_uri())
    if demo.store is None:
        yield Paragraph("To keep the runs and try other commands on them, add --store demo.")
    else:
        yield Paragraph("The runs are kept. Try:")
        commands = (
            ["logscan", "threshold", demo.stats[0].model, "--store", demo.store],
            ["logscan", "stats", "--store", str(Path(demo.store, "serving", "store"))],
        )
        yield Verbatim("\n".join(map(shlex.join, commands)))
