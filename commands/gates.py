"""threshold, check and compare."""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from .options import (
    ConfigOption,
    ExitCodeOption,
    Format,
    FormatOption,
    LastOption,
    MetricOption,
    OptionalModelArgument,
    StoreOption,
    WhereOption,
    read_pairs,
)
from .output import emit, tell, until_the_reader_leaves

if TYPE_CHECKING:
    from ..reports.view import View

app = typer.Typer()

RateOption = Annotated[
    str, typer.Option("--false-alarm-rate", metavar="R", help="How often healthy runs may fail: 0.01 or 1%.")
]


@app.command()
def threshold(
    model: OptionalModelArgument = None,
    current: Annotated[float | None, typer.Option(metavar="X", help="Judge the gate now in use.")] = None,
    false_alarm_rate: RateOption = "0.01",
    metric: MetricOption = None,
    last: LastOption = None,
    where: WhereOption = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Advise a floor or ceiling, with a backtest.

    The Markdown is a pull request's description, with the runs and their links.

    \b
    Example:
      logscan threshold hf_Bert --current 1.185
      logscan threshold hf_Bert --false-alarm-rate 5% --format markdown
    """
    from ..api import gates
    from ..reports.thresholds import advice_view

    found = gates.threshold(
        model,
        metric=metric,
        current=current,
        false_alarm_rate=false_alarm_rate,
        last=last,
        where=read_pairs(where),
        store=store,
        config=config,
    )
    emit(advice_view(found, with_runs=format is Format.markdown), format)


@app.command()
def check(
    job: Annotated[str, typer.Argument(metavar="LOG|JOB_ID", help="A log, - for stdin, a job id or a URL.")],
    false_alarm_rate: RateOption = "0.01",
    model: Annotated[str | None, typer.Option(metavar="NAME", help="For results that name no model.")] = None,
    metric: MetricOption = None,
    where: WhereOption = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Gate a new run against its history.

    Exits with 1 if a model regressed, began to fail or went missing. The false-alarm rate is for the whole
    job. Stores nothing. Under GitHub Actions it also writes the step summary and annotations.

    \b
    Example:
      logscan check benchmark.log --where branch=main
      logscan check 11101705328
    """
    from ..api import gates
    from ..reports import github
    from ..reports.checks import check_view, thin_history

    found = gates.check(
        job,
        model=model,
        metric=metric,
        false_alarm_rate=false_alarm_rate,
        where=read_pairs(where),
        store=store,
        config=config,
    )
    view = check_view(found)
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        _append_summary(view, path)
    emit(view, format)
    if format is not Format.table and (warning := thin_history(found)):
        tell(f"warning: {warning}")
    if os.environ.get("GITHUB_ACTIONS") == "true":
        # The runner reads commands from both streams, so those formats that are piped stay clean.
        with until_the_reader_leaves():
            (sys.stdout if format is Format.table else sys.stderr).write(github.annotations(found))
    raise typer.Exit(int(any(result.finding for result in found)))


def _append_summary(view: "View", path: str) -> None:
    from ..reports import github

    try:
        with open(path, "ab") as summary:
            summary.write(github.step_summary(view.blocks, used=os.path.getsize(path)))
    except OSError as error:
        tell(f"warning: cannot write the step summary to {path}: {error.strerror}")


@app.command()
def compare(
    before: Annotated[
        str, typer.Argument(metavar="A", help="The baseline: a log, a job id, a commit, or times FROM..TO.")
    ],
    after: Annotated[
        str | None,
        typer.Argument(metavar="B", help="The proposal. Leave it out if A is a bisection's JSON."),
    ] = None,
    metric: MetricOption = None,
    where: WhereOption = None,
    exit_code: ExitCodeOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Compare two logs, jobs, commits or time ranges.

    \b
    Example:
      logscan compare main.log proposal.log
      logscan compare c4dd752d97 533395e204
      logscan compare ..2023-02-03 2023-02-04..
    """
    from ..api import gates
    from ..reports.comparisons import comparison_view

    found = gates.compare(before, after, metric=metric, where=read_pairs(where), store=store, config=config)
    emit(comparison_view(found), format)
    raise typer.Exit(int(exit_code and found.finding))
