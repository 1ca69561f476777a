"""`bisect`: finds the commit or environment behind a change."""

import logging
import math
import os
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

from ..core.errors import IncompleteError, LogscanError
from ..core.flag import Argument, Flag
from ..core.progress import Progress, no_progress
from ..rerun.settings import Settings, combine
from .declaration import Call, command
from .flags import (
    ExitCode,
    Format,
    PathLike,
)
from .output import emit, tell
from .rerun_flags import (
    RerunFlags,
    TimeLimit,
    benchmark_workspace,
    dialogue,
    interruptible,
    obtain_consent,
    settings_in,
)

if TYPE_CHECKING:
    from ..rerun.bisection.results import Bisection

log = logging.getLogger(__name__)


def _show(call: "Call[Bisection]", format: Format, exit_code: ExitCode = False) -> int:
    from ..reports.bisection import bisection_view

    try:
        with interruptible(), dialogue() as (progress, ask):
            found = call(ask=ask, progress=progress)
    except KeyboardInterrupt:
        tell("interrupted. What was measured is kept: run the same command, less any --restart, to resume.")
        return 130
    emit(bisection_view(found), format)
    tell(f"Wrote {found.json_file} and {found.report_file}.")
    if found.verdict == "inconclusive":
        return IncompleteError.exit_code
    return int(exit_code and found.verdict != "no-change")


@command(show=_show)
def bisect(
    target: Annotated[
        PathLike | int, Argument("A job's id, URL or log file, or a model's name.", "JOB_ID|MODEL")
    ],
    *,
    good: Annotated[
        str | None, Flag("The older end. Default: the last usual job's commit.", "COMMIT")
    ] = None,
    bad: Annotated[str | None, Flag("The newer end. Default: the job's commit, else HEAD.", "COMMIT")] = None,
    repo: Annotated[PathLike | None, Flag("The git repository. Default: this one.", "DIR")] = None,
    keep_builds: Annotated[
        bool, Flag("--build writes only inside its clone: keep each, and interleave them.")
    ] = False,
    environments: Annotated[
        Sequence[PathLike],
        Flag(
            "The interpreter. Repeat it, oldest first, to search environments.", "PATH", names=("--python",)
        ),
    ] = (),
    builds: Annotated[
        Sequence[str],
        Flag(
            "Search torch's releases or nightlies. Or repeat it with single builds, oldest first.",
            "OLDER..NEWER",
            names=("--torch",),
        ),
    ] = (),
    model: Annotated[
        str | None, Flag("Which of the job's models. Default: the most suspicious.", "NAME")
    ] = None,
    change: Annotated[float | None, Flag("The least change to rule out. Default: 3.", "PCT")] = None,
    max_replicates: Annotated[int | None, Flag("A side, in one test. Default: 40.", "N")] = None,
    max_builds: Annotated[int | None, Flag("Stop after this many builds in this run.", "N")] = None,
    build_timeout: Annotated[float | None, Flag("Skip a slower build as hung.", "SECONDS")] = None,
    time_limit: TimeLimit = None,
    restart: Annotated[bool, Flag("Discard what earlier runs measured.")] = False,
    output: Annotated[
        PathLike | None, Flag("The bisection JSON. Default: in the store.", "FILE", names=("--output", "-o"))
    ] = None,
    report: Annotated[PathLike | None, Flag("The Markdown report. Default: in the store.", "FILE")] = None,
    progress: Progress = no_progress,
    **flags: Unpack[RerunFlags],
) -> "Bisection":
    """Find the commit, release or nightly behind a change.

    Your checkout is left as it is. Stop at any time: the same command resumes.

    Example:
      logscan bisect 11101705328 --repo ~/pytorch --build 'python setup.py develop'
      logscan bisect BenchmarkDecode --good v1.4 --run 'go test -bench Decode'
      logscan bisect my_model --good v1.4 --build make --keep-builds --report signal.md
      logscan bisect hf_Bert --torch 2.10.0..2.13.0
      logscan bisect hf_Bert --python may/bin/python --python june/bin/python --python july/bin/python
    """
    from ..core.masking import masked
    from ..reports import markdown
    from ..reports.bisection import bisection_view
    from ..reports.data import to_json
    from ..rerun.bisection.results import Bisection, all_tried, cautions, change_over, culprit_of, explain
    from ..rerun.bisection.runner import CandidateRunner, Journal
    from ..rerun.bisection.running import commit_ends, kind_of_change, run_search, search_folder
    from ..rerun.bisection.search import DEFAULT_BUDGET
    from ..rerun.checkouts import Builder, Checkouts
    from ..rerun.git import Candidate, commits_between, find_repository
    from ..rerun.sides import Side, make_side
    from ..rerun.subjects import find_subjects
    from ..rerun.verdicts import DEFAULT_CHANGE_PCT
    from ..store.durable import write_atomically
    from ..store.workspace import reference_to

    settings, packages, timeout = settings_in(flags), flags.get("packages") or (), flags.get("timeout")
    metric, where = flags.get("metric"), flags.get("where")
    deadline, build = time_limit and time.time() + time_limit, flags.get("build")
    if len(environments) == 1:  # there is nothing to search among, so it runs every candidate
        settings["python"], environments = environments[0], ()
    tolerance_pct = DEFAULT_CHANGE_PCT if change is None else abs(change)
    budget = DEFAULT_BUDGET if max_replicates is None else max_replicates
    _check(budget, [tolerance_pct, max_builds, timeout, build_timeout], [output, report])
    builds, good, bad = _builds(builds, settings.pop("torch", None), good, bad)
    if builds:  # slow to import
        from ..rerun.pytorch.environments.builds import is_range
        from ..rerun.pytorch.environments.installer import Installer, TorchBuilds
    searches_builds = len(builds) > 1 or any(is_range(build) for build in builds)
    if (environments and (builds or settings.get("python"))) or (
        (environments or searches_builds) and (good or bad or repo or build)
    ):
        raise LogscanError(
            "give only a range of commits, only builds of --torch, or only a list of --python."
        )
    if packages and not builds:
        raise LogscanError("--package adds to an environment that logscan makes. Add --torch.")
    ws = benchmark_workspace({**flags, "time_limit": time_limit})
    suite = ws.config.benchmark
    subject, *others = find_subjects(
        ws, reference_to(target), [model] if model else [], metric, where or {}, combine(settings), progress
    )[0]
    if others:
        raise LogscanError(
            f"bisect follows one benchmark, not {len(others) + 1}. Choose it with --model and --where."
        )

    def side_with(more: Settings) -> Side:
        return make_side(subject, ws, settings, more, timeout_s=timeout)

    side, root, made = side_with({}), None, None
    with ExitStack() as stack:
        if builds:
            installer = Installer([side], packages, partial(obtain_consent, flags), stack)
            made = TorchBuilds(installer, builds, max_builds, side_with)
        if made and searches_builds:
            candidates = made.candidates
        elif environments:
            candidates = [Candidate(str(side_with({"python": path}).python)) for path in environments]
        else:
            root = find_repository(Path(repo or ".").expanduser())
            candidates = commits_between(root, *commit_ends(root, good, bad, subject.point))
            if not (suite.build or side.plan.command or side.plan.factory):
                raise LogscanError(
                    f"{subject.model} would run on the installed torch at every commit. Say how to build one "
                    "(--build 'python setup.py develop'), or search nightlies with --torch OLDER..NEWER."
                )
            if made:  # one torch for all the commits
                side = made.prepare(made.candidates[0], side)
        if len(set(candidates)) < max(len(candidates), 2):
            raise LogscanError("a list of environments needs two at least, each named once.")
        names = made.ids if made and searches_builds else [candidate.name for candidate in candidates]
        folder = stack.enter_context(search_folder(ws, names, side, suite, keep_builds, restart))
        builder: Builder = made or Builder()
        if root:
            builder = Checkouts(
                store=ws.store,
                repo=root,
                benchmark=suite,
                ends=(candidates[0], candidates[-1]),
                interleaves=keep_builds or not build,
                timeout_s=build_timeout,
                max_builds=max_builds,
                python=None if made else os.path.expanduser(settings.get("python") or ""),
            )
            stack.enter_context(closing(builder))
        journal = Journal(folder / "runs.json")
        runner = CandidateRunner(candidates, replace(side, deadline=deadline), builder, journal, progress)
        if kept := len(runner.journal.replicates()):
            log.info("Resuming with the %d replicates of an earlier run. --restart discards them.", kept)
        search, outcome, stopped = run_search(runner, tolerance_pct, budget)
        result = Bisection(
            target_repo=str(root) if root else None,
            start=candidates[0].name,
            end=candidates[-1].name,
            result=[culprit_of(step, runner) for step in sorted(search.steps, key=lambda step: step.first)],
            verdict=outcome,
            reason=explain(outcome, search, runner, stopped),
            kind=kind_of_change(search, runner, ws),
            model=subject.model,
            metric=runner.metric,
            judged_metric=runner.judged,
            change=change_over(search.ends, runner) if search.ends else None,
            likely_range=search.likely_range
            and (candidates[search.likely_range[0]].name, candidates[search.likely_range[1]].name),
            candidates=len(candidates),
            tried=all_tried(runner),
            cautions=list(cautions(outcome, search, runner)),
            ci=subject.point,
            plan=side.plan,
            json_file=Path(output or folder / "bisection.json"),
            report_file=Path(report or folder / "report.md"),
        )
        write_atomically(result.json_file, masked(to_json(result)).encode())
        write_atomically(result.report_file, masked(markdown.render(bisection_view(result).blocks)).encode())
        if outcome == "range":  # so that the next run tries the skipped commits again
            hiding = {at for step in search.steps for at in range(step.first, step.last)}
            journal.failures = {at: why for at, why in journal.failures.items() if at not in hiding}
            journal.save()
        if outcome != "inconclusive" and isinstance(builder, Checkouts):
            builder.discard()
    return result


def _check(budget: int, amounts: Sequence[float | None], files: Sequence[PathLike | None]) -> None:
    from ..rerun.bisection.search import SMALLEST_BUDGET

    if budget < SMALLEST_BUDGET:
        raise LogscanError(f"--max-replicates must be {SMALLEST_BUDGET} at least, to confirm a culprit.")
    if not all(amount is None or 0 < amount < math.inf for amount in amounts):
        raise LogscanError("--change, --max-builds, --timeout and --build-timeout must be above 0.")
    for path in map(Path, filter(None, files)):
        if path.is_dir() or not path.parent.is_dir():
            raise LogscanError(f"cannot write {path}. Name a file in a folder that exists.")


def _builds(
    listed: Sequence[str], torch: object, good: str | None, bad: str | None
) -> tuple[list[str], str | None, str | None]:
    """The builds that are named, and the ends that are left. --good and --bad take torch=VERSION too."""
    builds = [*listed, *([os.fspath(torch)] if isinstance(torch, str | os.PathLike) else [])]
    ends = [end.removeprefix("torch=") for end in (good, bad) if end and end.startswith("torch=")]
    if len(ends) == 1:
        raise LogscanError("give both ends as builds: --good torch=OLDER --bad torch=NEWER.")
    return ([*builds, "..".join(ends)], None, None) if ends else (builds, good, bad)
