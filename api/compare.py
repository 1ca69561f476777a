"""`compare`: one side against another."""

from collections.abc import Mapping

from ..analysis.gates.comparison import Comparison, compare_sides
from .compare_inputs import Sides
from .workspace import PathLike, Workspace, reference_to


def compare(
    before: PathLike | int,
    after: PathLike | int | None = None,
    *,
    metric: str | None = None,
    where: Mapping[str, str] | None = None,
    store: PathLike | None = None,
    config: PathLike | None = None,
) -> Comparison:
    """Compares two logs, jobs, commits or time ranges ("FROM..TO"). Stores nothing.

    Without `after`, `before` is a file that holds both sides, as a bisection's JSON does.
    """
    sides = Sides(Workspace(store, config), metric, where or {})
    if after is None:
        old, new = sides.read_both(reference_to(before))
    else:
        old, new = sides.read(reference_to(before)), sides.read(reference_to(after))
    return compare_sides(old, new, sides.others(old, new))
