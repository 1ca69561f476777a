"""`compare`: one side against another."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Unpack

from ..analysis.gates.comparison import Comparison, compare_sides
from ..core.selection import Selection
from ..store.archive import RunFacts
from ..store.ingest.options import InputFlags, InputOptions, lists_input_flags
from ..store.workspace import PathLike, Workspace, reference_to
from .reading.compare_inputs import Sides, is_local


@lists_input_flags
def compare(
    before: PathLike | int,
    after: PathLike | int | None = None,
    *,
    model: str | None = None,
    metric: str | None = None,
    where: Mapping[str, str] | None = None,
    store: PathLike | None = None,
    config: PathLike | None = None,
    **flags: Unpack[InputFlags],
) -> Comparison:
    """Compares two logs, jobs, commits or time ranges ("FROM..TO"). Stores nothing.

    Without `after`, `before` is a file that holds both sides, as a bisection's JSON does.
    """
    options = InputOptions.of(flags, metric=metric, model=model)
    sides = Sides(Workspace(store, config), Selection.of(metric=metric, where=where))
    if after is None:
        old, new = sides.find_both(reference_to(before), options)
    else:
        # A commit, a branch and a time describe one run: the proposal, where that is a file.
        shared = replace(options, facts=RunFacts(params=options.facts.params))
        old = sides.find(reference_to(before), shared if is_local(reference_to(after)) else options)
        new = sides.find(reference_to(after), options)
    return compare_sides(*sides.read(old, new))
