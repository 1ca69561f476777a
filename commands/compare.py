"""`compare`: one side against another."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Unpack

from ..core.flag import Argument
from .declaration import Call, command
from .flags import ExitCode, Format, NewRunFlags, PathLike, TableModel, input_options, selection, workspace
from .output import emit

if TYPE_CHECKING:
    from ..analysis.gates.comparison import Comparison


def _show(call: "Call[Comparison]", format: Format, exit_code: ExitCode = False) -> int:
    from ..reports.comparisons import comparison_view

    found = call()
    emit(comparison_view(found), format)
    return int(exit_code and found.finding)


@command(show=_show)
def compare(
    before: Annotated[
        PathLike | int,
        Argument("The baseline: a log, a job id, a commit, times FROM..TO, or NAME=VALUE.", "A"),
    ],
    after: Annotated[
        PathLike | int | None, Argument("The proposal. Leave it out if A is a bisection's JSON.", "B")
    ] = None,
    *,
    model: TableModel = None,
    **flags: Unpack[NewRunFlags],
) -> "Comparison":
    """Compare two logs, jobs, commits, time ranges, machines or settings.

    --commit, --branch and --time describe B, or A where only that is a file.

    Example:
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
    ws = workspace(flags)
    sides = Sides(ws, selection(None, flags))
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
