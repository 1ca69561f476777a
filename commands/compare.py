"""`compare`: one side against another."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Unpack

from ..core.errors import IncompleteError, LogscanError
from ..core.flag import Argument, Flag
from ..core.progress import Progress, no_progress
from .declaration import Call, command
from .flags import (
    ExitCode,
    Format,
    NewRunFlags,
    PathLike,
    TableModel,
    given_in,
    input_options,
    selection,
)
from .output import emit, tell
from .rerun_flags import TurnFlags, benchmark_workspace, dialogue, interruptible, paired_test

if TYPE_CHECKING:
    from ..analysis.gates.comparison import Comparison


class CompareFlags(NewRunFlags, TurnFlags):
    pass


def _show(call: "Call[Comparison]", format: Format, exit_code: ExitCode = False) -> int:
    from ..reports.comparisons import comparison_view

    with interruptible(), dialogue() as (progress, _):
        found = call(progress=progress)
    emit(comparison_view(found), format)
    if found.turns:
        from ..analysis.gates.paired import FIRST_LOOK
        from ..rerun.processes import INTERRUPTED

        if found.turns.stopped == INTERRUPTED:
            tell("interrupted. What was measured is kept: run the same command to resume.")
            return 130
        if found.turns.pairs < FIRST_LOOK:
            advice = "Run the same command to resume."
            raise IncompleteError(f"a verdict needs {FIRST_LOOK} pairs of runs. {advice}")
    return int(exit_code and found.finding)


@command(show=_show)
def compare(
    before: Annotated[
        PathLike | int,
        Argument("The baseline: a log, a job id, a git revision, times FROM..TO, or NAME=VALUE.", "A"),
    ],
    after: Annotated[
        PathLike | int | None, Argument("The proposal. Leave it out if A is a bisection's JSON.", "B")
    ] = None,
    *,
    model: TableModel = None,
    measure: Annotated[bool, Flag("Run two git revisions here in turns, with [benchmark].")] = False,
    progress: Progress = no_progress,
    **flags: Unpack[CompareFlags],
) -> "Comparison":
    """Compare two logs, jobs, commits, time ranges, machines or settings.

    With --run or --measure, A and B are git revisions, and `.` is the working tree. Each is built apart, and
    they run in turns until every benchmark is settled.
    --commit, --branch and --time describe B, or A where only that is a file.

    Example:
      logscan compare main . --run 'go test -bench .'
      logscan compare main.log proposal.log
      logscan compare c4dd752d97 533395e204
      logscan compare ..2023-02-03 2023-02-04..
      logscan compare gpu=h100 gpu=h200
    """
    from ..analysis.gates.comparison import compare_sides, without_blame
    from ..store.archive import RunFacts
    from ..store.workspace import reference_to
    from .reading.compare_inputs import Sides, is_local, two_values

    options = input_options(flags, flags.get("metric"), model)
    ws, wanted = benchmark_workspace(flags), selection(None, flags)
    if measure or flags.get("run") is not None:
        from ..rerun.turns import SuiteRun, suite_side

        if after is None:
            raise LogscanError("name both revisions, as in `logscan compare main . --measure`.")
        side = suite_side(ws, flags.get("timeout"), flags.get("time_limit"))
        suite = SuiteRun(
            ws=ws,
            selection=wanted,
            test=paired_test(flags),
            params=options.facts.params,
            model=model,
            progress=progress,
        )
        return suite.measure(side, reference_to(before), reference_to(after))
    if unused := [name for name, value in given_in(TurnFlags, flags).items() if value is not None]:
        raise LogscanError(f"--{unused[0].replace('_', '-')} is for runs in turns. Add --run or --measure.")
    sides = Sides(ws, wanted)
    if after is not None and (values := two_values(reference_to(before), reference_to(after))):
        name, first, second = values
        return without_blame(compare_sides(sides.with_value(name, first), sides.with_value(name, second), []))
    if after is None:
        old, new = sides.find_both(reference_to(before), options)
    else:
        # A commit, a branch and a time describe one run: the proposal, where that is a file.
        shared = replace(options, facts=RunFacts(params=options.facts.params))
        old = sides.find(reference_to(before), shared if is_local(reference_to(after)) else options)
        new = sides.find(reference_to(after), options)
    return compare_sides(*sides.read(old, new), ws.config.muted)
