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
    Format,
    FormatOption,
    MetricOption,
    RateOption,
    StoreOption,
    WhereOption,
    read_pairs,
)
from .output import emit, tell, until_the_reader_leaves

if TYPE_CHECKING:
    from ..ingest.options import InputFlags
    from ..reports.view import Block

app = typer.Typer()


@app.command()
@with_input_flags
def check(
    job: Annotated[str, typer.Argument(metavar="LOG|JOB_ID", help="A log, - for stdin, a job id or a URL.")],
    false_alarm_rate: RateOption = "0.01",
    model: Annotated[str | None, typer.Option(metavar="NAME", help="For results that name no model.")] = None,
    metric: MetricOption = None,
    where: WhereOption = None,
    comment: CommentOption = None,
    comment_key: CommentKeyOption = None,
    *,
    flags: "InputFlags",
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
    from ..api import check as api
    from ..reports import github
    from ..reports.checks import check_view, thin_history
    from ..reports.view import Paragraph

    pull_request = comment_target(comment)
    found = api.check(
        job,
        model=model,
        metric=metric,
        false_alarm_rate=false_alarm_rate,
        where=read_pairs(where),
        store=store,
        config=config,
        **flags,
    )
    view = check_view(found)
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        _append_summary(view.blocks, path)
    emit(view, format)
    if pull_request and (failure := post_comment(pull_request, view.blocks, comment_key)):
        tell(f"warning: {failure}" + (" The report is in the step summary instead." if path else ""))
        if path:
            _append_summary([Paragraph(f"This report is here instead of in a comment: {failure}")], path)
    if format is not Format.table and (warning := thin_history(found)):
        tell(f"warning: {warning}")
    if os.environ.get("GITHUB_ACTIONS") == "true":
        # The runner reads commands from both streams, so those formats that are piped stay clean.
        with until_the_reader_leaves():
            (sys.stdout if format is Format.table else sys.stderr).write(github.annotations(found))
    raise typer.Exit(int(any(result.finding for result in found)))


def _append_summary(blocks: "Sequence[Block]", path: str) -> None:
    from ..reports import github

    try:
        with open(path, "ab") as summary:
            summary.write(github.step_summary(blocks, used=os.path.getsize(path)))
    except OSError as error:
        tell(f"warning: cannot write the step summary to {path}: {error.strerror}")
