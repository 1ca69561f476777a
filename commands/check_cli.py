"""`check`."""

import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from .comment_options import CommentKeyOption, CommentOption, comment_target, post_comment
from .input_options import with_input_flags
from .options import (
    ConfigOption,
    FormatOption,
    MetricOption,
    MinChangeOption,
    OutputFormat,
    RateOption,
    StoreOption,
    WhereOption,
    read_pairs,
)
from .output import emit, tell, until_the_reader_leaves

if TYPE_CHECKING:
    from ..reports.view import Block
    from ..store.ingest.options import InputFlags

app = typer.Typer()


@app.command()
@with_input_flags
def check(
    runs: Annotated[
        list[str],
        typer.Argument(
            metavar="RUN...", help="A log, - for stdin, a job id or a URL. Several: runs of one commit."
        ),
    ],
    false_alarm_rate: RateOption = "0.01",
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="List only this model, with * and ?. Also names results that name none."
        ),
    ] = None,
    metric: MetricOption = None,
    where: WhereOption = None,
    min_change: MinChangeOption = None,
    max_change: Annotated[
        str | None, typer.Option(metavar="PCT", help="Fail on any change for the worse over this percentage.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on a result that cannot be judged.")] = False,
    base: Annotated[
        str | None,
        typer.Option(
            metavar="COMMIT", help="End the baseline at this commit. Default: the pull request's base."
        ),
    ] = None,
    comment: CommentOption = None,
    comment_key: CommentKeyOption = None,
    *,
    flags: "InputFlags",
    store: StoreOption = None,
    config: ConfigOption = None,
    format: FormatOption = OutputFormat.table,
) -> None:
    """Gate a new run against the main branch's history.

    Exits with 1 if a model regressed, began to fail or went missing. The false-alarm rate is for the whole
    job. Stores nothing. Under GitHub Actions it also writes the step summary and annotations.

    \b
    Example:
      logscan check benchmark.log
      logscan check first.log second.log --min-change 5 --max-change 50
      logscan check 11101705328
    """
    from ..reports import github
    from ..reports.checks import check_view, why_unjudged
    from ..reports.view import Paragraph
    from . import check as api

    pull_request = comment_target(comment)
    found = api.check(
        *runs,
        model=model,
        metric=metric,
        false_alarm_rate=false_alarm_rate,
        min_change=min_change,
        max_change=max_change,
        strict=strict or None,
        base=base,
        where=read_pairs(where),
        store=store,
        config=config,
        **flags,
    )
    view = check_view(found)
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        _append_summary(view.blocks, path)
    emit(view, format)
    failed = any(result.finding for result in found)
    if pull_request and (failure := post_comment(pull_request, view.blocks, comment_key, failed)):
        tell(f"warning: {failure}" + (" The report is in the step summary instead." if path else ""))
        if path:
            _append_summary([Paragraph(f"This report is here instead of in a comment: {failure}")], path)
    if format is not OutputFormat.table and (warning := why_unjudged(found)):
        tell(f"warning: {warning}")
    if os.environ.get("GITHUB_ACTIONS") == "true":
        # The runner reads commands from both streams, so those formats that are piped stay clean.
        with until_the_reader_leaves():
            (sys.stdout if format is OutputFormat.table else sys.stderr).write(github.annotations(found))
    raise typer.Exit(int(failed))


def _append_summary(blocks: "Sequence[Block]", path: str) -> None:
    from ..reports import github

    try:
        with open(path, "ab") as summary:
            summary.write(github.step_summary(blocks, used=os.path.getsize(path)))
    except OSError as error:
        tell(f"warning: cannot write the step summary to {path}: {error.strerror}")
