"""`backfill`: makes a history by measuring past commits."""

import logging
import random
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Unpack

from ..core.errors import IncompleteError, LogscanError
from ..core.flag import Argument, Flag
from ..core.progress import Progress, no_progress
from .declaration import Call, command
from .flags import Format, StoreFlags, TableModel, TakeFlag, read_pairs
from .output import emit, tell
from .rerun_flags import BenchmarkFlags, benchmark_workspace, dialogue, interruptible

if TYPE_CHECKING:
    from ..core.results import Results

log = logging.getLogger(__name__)


class BackfillFlags(BenchmarkFlags, TakeFlag, StoreFlags):
    pass


@dataclass(frozen=True)
class BackfilledCommit:
    commit: str
    subject: str | None
    outcome: Literal["measured", "already-stored", "failed"]
    reason: str | None = None  # why it failed


def _show(call: "Call[Results[BackfilledCommit]]", format: Format) -> int:
    from ..reports.view import Paragraph, View

    try:
        with interruptible(), dialogue() as (progress, _):
            commits = call(progress=progress)
    except KeyboardInterrupt:
        tell("interrupted. What was measured is stored: run the same command to resume.")
        return 130
    outcomes = [one.outcome for one in commits]
    tally = ", ".join(f"{outcomes.count(name):,} {name}" for name in dict.fromkeys(outcomes))
    emit(View(commits, [Paragraph(f"Commits: {tally}. See `logscan changes`.")]), format)
    return 0


@command(show=_show)
def backfill(
    commits: Annotated[str, Argument("A git range. Merges are followed along first parents.", "A..B")],
    *,
    every: Annotated[int, Flag("Measure every Nth commit, counting from the newest.", "N", min=1)] = 1,
    model: TableModel = None,
    params: Annotated[
        Mapping[str, object] | None,
        Flag("A param of every result. Can be repeated.", "NAME=VALUE", names=("--param",), read=read_pairs),
    ] = None,
    progress: Progress = no_progress,
    **flags: Unpack[BackfillFlags],
) -> "Results[BackfilledCommit]":
    """Measure past commits here, and store each as a job.

    Your checkout is left as it is. Stop at any time: the same command resumes.

    Example:
      logscan backfill HEAD~30..HEAD --run 'go test -bench .'
      logscan backfill v1.0..main --every 10
    """
    from ..analysis.environment import machine_values
    from ..core.masking import masked
    from ..core.results import Results
    from ..rerun.checkouts import Checkouts
    from ..rerun.command_runs import CommandRun
    from ..rerun.git import branch_names, find_repository, first_parents
    from ..rerun.processes import RunError
    from ..rerun.turns import suite_side
    from ..store.ingest.importing import import_paths
    from ..store.ingest.options import InputOptions

    ws, (old, dots, new) = benchmark_workspace(flags), commits.partition("..")
    if not (old and dots) or new.startswith(".") or every < 1:
        raise LogscanError("give a range of commits such as HEAD~30..HEAD, and --every of 1 at least.")
    side, new = suite_side(ws, flags.get("timeout")), new or "HEAD"
    repo = find_repository(Path(side.folder or "."))
    if not (wanted := first_parents(repo, old, new)[::every]):
        raise LogscanError(f"{commits} holds no commits. The older end comes first.")
    # Each job's context says what measured it, which is also how a later run knows what is done.
    asked = " ".join([str(side.plan.command), *(f"{name}={value}" for name, value in (params or {}).items())])
    facts = {"params": params, "context": {"backfill": asked}}
    marker, jobs = InputOptions.of(facts).facts.context.get("backfill"), ws.history().jobs()
    marked = zip(jobs["commit"], machine_values(jobs, "backfill"), strict=True)
    stored = {commit for commit, value in marked if value == marker}
    branches = branch_names(repo, wanted, new)
    to_do = [one for one in wanted if one.name not in stored]
    random.Random(0).shuffle(to_do)  # in their own order, a drift of the machine would look like a change
    failures = {}
    with closing(Checkouts.between(ws.store, ws.config.benchmark, side, old, new)) as checkouts:
        for done, commit in enumerate(to_do, 1):
            place = {"commit": commit.name, "time": commit.time, "branch": branches.get(commit.name)}
            try:
                with closing(CommandRun(checkouts.prepare(commit, side))) as process:
                    options = InputOptions.of(facts | place, model=model)
                    tally = import_paths(ws.store, ws.refresh(), [process.run()[0]], options, no_progress)
                if tally.failures:
                    raise LogscanError(f"cannot store {commit.label}: {tally.failures[0].reason}")
            except RunError as error:
                log.warning("skipping %s: %s", commit.label, error)
                failures[commit.name] = masked(str(error))
            checkouts.discard()
            progress("commits", done, len(to_do))
    if len(failures) == len(wanted):
        raise IncompleteError("no commit could be measured, for the reasons above.")
    outcomes = [
        BackfilledCommit(
            one.name,
            one.subject,
            "already-stored" if one.name in stored else "failed" if one.name in failures else "measured",
            failures.get(one.name),
        )
        for one in reversed(wanted)
    ]
    return Results(BackfilledCommit, outcomes)
