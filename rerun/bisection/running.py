"""Runs a search in a folder of its own, from which it can resume."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ...analysis.changepoints.changes import kind_of
from ...core.config import Benchmark
from ...core.errors import IncompleteError, LogscanError
from ...store.workspace import Workspace
from ..checkouts import scripts_of
from ..git import commit_named, is_own_commit
from ..sides import Side
from ..target import CiPoint
from ..verdicts import Question, judge_sides
from .runner import CandidateRunner
from .search import FEWEST_PAIRS, Outcome, Search


def commit_ends(repo: Path, good: str | None, bad: str | None, point: CiPoint | None) -> tuple[str, str]:
    old = good or (point.previous_commit if point else None)
    if not old:
        raise LogscanError(
            ("the store has no earlier job at the usual level with a known commit. " if point else "")
            + "Name the older end with --good COMMIT, or search builds with --torch OLDER..NEWER."
        )
    new = bad or (point.commit if point else None) or "HEAD"
    for name, flag, given in ((old, "--good", good), (new, "--bad", bad)):
        if not (given or name == "HEAD" or is_own_commit(repo, name)):
            commit_named(repo, name)
            raise LogscanError(
                f"this commit is on none of the project's branches, as a fork's is. To run it: {flag} {name}"
            )
    return old, new


@contextmanager
def search_folder(
    ws: Workspace, names: list[str], side: Side, build: Benchmark, keep: bool, restart: bool
) -> Iterator[Path]:
    """The search's folder, locked. Its name is a hash of everything that decides what is measured."""
    # A side's repr leaves out its variables and patterns, and the budgets may change between runs.
    what: tuple[object, ...] = (names, side, sorted(side.env.items()), side.patterns, build, keep)
    what += (side.selection,) if side.plan.command and side.selection else ()
    what += (scripts_of(side),)
    folder = ws.store.bisections / hashlib.sha256(ascii(what).encode()).hexdigest()[:12]
    with ws.store.locked():
        folder.parent.mkdir(exist_ok=True)
    try:
        held = FileLock(folder.with_suffix(".lock")).acquire(timeout=0)
    except Timeout:
        raise LogscanError(f"another logscan is running this search, in {folder}. Wait for it.") from None
    with held:
        if restart and folder.exists():
            shutil.rmtree(folder)
        folder.mkdir(exist_ok=True)
        yield folder


def run_search(
    runner: CandidateRunner, tolerance_pct: float, budget: int
) -> tuple[Search, Outcome, str | None]:
    """The search, how it ended, and what stopped it early."""
    size = len(runner.candidates)
    search = Search(runner, size, tolerance_pct, budget)
    try:
        for pair in range(FEWEST_PAIRS):
            runner.run([0, size - 1][:: -1 if pair % 2 else 1])
        runner.judged = runner.metric
        if runner.metric == "speedup":
            # As in `reproduce`, the steadier compiled latency is judged unless eager clearly moved.
            before, after = (runner.journal.replicates(end)[:FEWEST_PAIRS] for end in (0, size - 1))
            runner.judged = judge_sides(Question("speedup", "higher"), before, after).metric
        runner.used.clear()
        outcome = search.run()
        if outcome == "no-change" and runner.judged != runner.metric:
            runner.judged, search = runner.metric, Search(runner, size, tolerance_pct, budget)
            runner.used.clear()
            outcome = search.run()
    except IncompleteError as error:
        return search, "inconclusive", str(error)
    return search, outcome, None


def kind_of_change(search: Search, runner: CandidateRunner, ws: Workspace) -> str | None:
    if not search.total:
        return None
    direction = runner.journal.replicates()[0].direction(str(runner.judged), ws.config)
    return kind_of(search.total, direction)
