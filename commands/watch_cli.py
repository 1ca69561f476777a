"""`watch`."""

from typing import Annotated

import typer

from .options import (
    ConfigOption,
    FormatOption,
    MinChangeOption,
    OutputFormat,
    StoreOption,
    WhereOption,
    read_pairs,
)
from .output import emit, progress_bar, tell

app = typer.Typer()


@app.command()
def watch(
    query: Annotated[
        list[str] | None, typer.Option("--query", metavar="NAME", help="Fetch this query first. Repeatable.")
    ] = None,
    issues: Annotated[
        str | None,
        typer.Option(
            "--issues",
            metavar="OWNER/REPO",
            help="Keep an issue for each event. Also gitea:... or gitlab:...",
        ),
    ] = None,
    slack: Annotated[
        bool, typer.Option("--slack", help="Send what is new to the webhook in LOGSCAN_SLACK_URL.")
    ] = False,
    reproduce: Annotated[
        bool, typer.Option("--reproduce", help="First re-run the worst point of each new event.")
    ] = False,
    like_ci: Annotated[
        bool, typer.Option("--like-ci", help="Re-run with the jobs' own torch, downloaded without asking.")
    ] = False,
    time_limit: Annotated[
        float, typer.Option("--time-limit", metavar="SECONDS", help="For all the re-runs together.")
    ] = 1800,
    since: Annotated[
        str | None,
        typer.Option("--since", metavar="TIME", help="Report what began from then on. Default: 14d."),
    ] = None,
    until: Annotated[
        str | None, typer.Option("--until", metavar="TIME", help="Act as a pass at that time would have.")
    ] = None,
    min_change: MinChangeOption = None,
    where: WhereOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print what would be sent. Send, record and re-run nothing.")
    ] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
    format: FormatOption = OutputFormat.table,
) -> None:
    """Find new regressions, failures and silences, and tell people.

    One pass, for cron or a scheduled workflow. With neither --issues nor --slack it only prints.
    It exits with 0 whatever it finds, and with 3 if a fetch or a send should be tried again.

    \b
    Example:
      logscan watch --since 30d
      logscan watch --query nightly --issues acme/llm --slack --reproduce
    """
    from ..alerts.pass_view import watch_view
    from . import watch as api

    with progress_bar() as progress:
        done = api.watch(
            query=query or (),
            issues=issues,
            slack=slack,
            reproduce=reproduce,
            like_ci=like_ci,
            time_limit=time_limit,
            since=since,
            until=until,
            min_change=min_change,
            where=read_pairs(where),
            dry_run=dry_run,
            store=store,
            config=config,
            progress=progress,
        )
    emit(watch_view(done), format)
    for problem in done.problems:
        tell(f"error: {problem.message}")
    if done.problems:
        raise typer.Exit(3 if all(problem.retry for problem in done.problems) else 2)
