"""`check`: judges a new run against its history."""

import logging
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

from ..core.errors import LogscanError
from ..core.flag import Argument, Flag
from ..core.progress import Progress, no_progress
from .comments import comment_target, post_comment
from .declaration import Call, command
from .flags import (
    FalseAlarmRate,
    Format,
    MinChange,
    NewRunFlags,
    PathLike,
    given_in,
    input_options,
    selection,
)
from .output import OutputFormat, emit, tell, until_the_reader_leaves
from .rerun_flags import TurnFlags, benchmark_workspace, dialogue, interruptible, paired_test

if TYPE_CHECKING:
    from ..analysis.gates.judgement import Judgement
    from ..core.results import Results
    from ..reports.view import Block

log = logging.getLogger(__name__)


class CheckFlags(NewRunFlags, TurnFlags):
    pass


def _show(
    call: "Call[Results[Judgement]]",
    format: Format,
    comment: Annotated[
        str | None,
        Flag("Keep one comment up to date on this pull request, or on the CI job's own.", "[OWNER/REPO#N]"),
    ] = None,
    comment_key: Annotated[
        str | None, Flag("Each key has a comment of its own. Default: the CI job's name.", "NAME")
    ] = None,
) -> int:
    from ..reports import github
    from ..reports.checks import check_view, why_unjudged
    from ..reports.view import Paragraph
    from .job_names import with_job_names

    pull_request = comment_target(comment)
    with interruptible(), dialogue() as (progress, _):
        found = call(progress=progress)
    view = with_job_names(check_view(found), call.arguments)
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
        # The runner reads annotations from either stream, so they stay out of JSON, CSV and Markdown.
        with until_the_reader_leaves():
            (sys.stdout if format is OutputFormat.table else sys.stderr).write(github.annotations(found))
    return int(failed)


def _append_summary(blocks: "Sequence[Block]", path: str) -> None:
    from ..reports import github

    try:
        with open(path, "ab") as summary:
            summary.write(github.step_summary(blocks, used=os.path.getsize(path)))
    except OSError as error:
        tell(f"warning: cannot write the step summary to {path}: {error.strerror}")


@command(show=_show)
def check(
    job: Annotated[PathLike | int, Argument("A log, - for stdin, a job id or a URL.", "RUN")],
    *more: Annotated[PathLike | int, Argument("Further runs of the same commit.", "[RUN]...")],
    false_alarm_rate: FalseAlarmRate = 0.01,
    model: Annotated[
        str | None, Flag("List only this model, with * and ?. Also names results that name none.", "NAME")
    ] = None,
    min_change: MinChange = None,
    max_change: Annotated[
        float | str | None, Flag("Fail on any change for the worse over this percentage.", "PCT")
    ] = None,
    strict: Annotated[bool | None, Flag("Fail on a result that cannot be judged.")] = None,
    base: Annotated[
        str | None, Flag("End the baseline at this commit. Default: the pull request's base.", "COMMIT")
    ] = None,
    confirm: Annotated[
        bool, Flag("Settle what the history cannot, by running the base here in turns with this code.")
    ] = False,
    always: Annotated[bool, Flag("With --confirm: judge every number that way.")] = False,
    turns: Annotated[
        PathLike | None, Flag("Keep the runs of --confirm here. Without --confirm, judge by those.", "DIR")
    ] = None,
    progress: Progress = no_progress,
    **flags: Unpack[CheckFlags],
) -> "Results[Judgement]":
    """Gate a new run against the main branch's history.

    Exits with 1 if a model regressed, began to fail or went missing. The false-alarm rate is for the whole
    job. Stores no results. Under GitHub Actions it also writes the step summary and annotations.

    Example:
      logscan check benchmark.log
      logscan check first.log second.log --min-change 5 --max-change 50
      logscan check benchmark.log --confirm --run 'go test -bench .'
      logscan check 11101705328
    """
    from ..analysis.gates.check import check_runs
    from ..analysis.gates.confirmation import settled, with_doubts
    from ..analysis.gates.judgement import Judgement
    from ..core.config import GateRule, has_wildcard
    from ..core.percentages import read_percent, read_rate
    from ..core.results import Results
    from ..core.selection import ANY_BRANCH
    from ..store.workspace import reference_to
    from .reading.baseline_choice import choose_baseline
    from .reading.compare_inputs import is_local
    from .reading.new_runs import load_runs, of_model, why_no_results
    from .reading.unmatched_decisions import warn_of_idle_gates

    rate, ws = read_rate(false_alarm_rate), benchmark_workspace(flags)
    if not confirm and (any(given_in(TurnFlags, flags).values()) or (always and not turns)):
        raise LogscanError("--always, --run and the other flags of runs in turns need --confirm.")
    side = None
    if confirm:
        from ..rerun.turns import suite_side

        side = suite_side(ws, flags.get("timeout"), flags.get("time_limit"))
    given = GateRule(
        min_change=read_percent(min_change, "--min-change"),
        max_change=read_percent(max_change, "--max-change"),
        strict=strict,
    )
    references = [reference_to(one) for one in (job, *more)]
    name = None if has_wildcard(model or "") else model  # a wildcard only chooses
    options, history = input_options(flags, flags.get("metric"), name), ws.history()
    runs, held = load_runs(ws, history, references, options)
    local = all(map(is_local, references))
    # A local log that is not stored counts as the newest run, unless --time says when it ran.
    newest = local and not (held or options.facts.time)
    wanted = selection(None, flags)
    choice = choose_baseline(ws, history, runs, wanted, newest=newest, local=local, base=base)
    series, new = history.beside(replace(wanted, summaries=True), runs)
    new = [one for one in new if one.key.model]
    # A log with no results is judged only to name the models that its job used to have.
    has_results = choice.same_name or any(runs[0].rows["model"].unique())
    if not series and has_results and not (new and (confirm or turns)):
        # A project whose runs are all on other branches is just starting. Anything else raises.
        history.series(replace(wanted, branch=wanted.branch or ANY_BRANCH))
    rules = ws.config.gates if given == GateRule() else (*ws.config.gates, given)
    checked = check_runs(runs, new, series, rate, choice, rules, model)
    if not new and not any(result.finding for result in checked):
        raise LogscanError(why_no_results(runs[0], references[0]))
    warn_of_idle_gates(ws.config, checked, history)
    checked = with_doubts(checked, new, series)
    if (confirm or turns) and (always or any(result.doubt for result in checked)):
        from ..rerun.turns import SuiteRun
        from .reading.confirming import run_against_base

        suite = SuiteRun(
            ws=ws,
            selection=wanted,
            test=paired_test(flags, rate),
            rules=rules,
            params=options.facts.params,
            model=name,
            progress=progress,
        )
        folder, commit = Path(turns) if turns else None, options.facts.commit or runs[0].job.commit
        try:
            is_named = bool(options.facts.commit)
            found = run_against_base(suite, side, base, commit, folder, is_named=is_named, is_local=local)
            checked = settled(checked, found, rules, always)
        except LogscanError as error:
            if not any(result.finding for result in checked):
                raise
            log.warning("the findings are the history's alone: %s", error)
    if model:
        checked = of_model(checked, ws.config.renamed.model.get(model, model), references[0])
    return Results(Judgement, checked)
