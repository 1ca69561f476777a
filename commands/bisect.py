"""`bisect`: finds the commit or environment behind a change."""

import hashlib
import logging
import math
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Unpack

from filelock import FileLock, Timeout

from ..analysis.changepoints.changes import kind_of
from ..core.errors import IncompleteError, LogscanError
from ..core.masking import masked
from ..core.records import Progress, no_progress
from ..reports import markdown
from ..reports.bisection import bisection_view
from ..reports.data import to_json
from ..rerun.bisection.builds import Builder, Checkouts
from ..rerun.bisection.results import Bisection, all_tried, cautions, change_over, culprit_of, explain
from ..rerun.bisection.runner import CandidateRunner, Journal
from ..rerun.bisection.search import DEFAULT_BUDGET, FIRST_LOOK, SMALLEST_BUDGET, Outcome, Search
from ..rerun.git import Candidate, commits_between, find_repository
from ..rerun.pytorch.environments.builds import is_range
from ..rerun.pytorch.environments.installer import Installer, TorchBuilds
from ..rerun.settings import Settings, combine
from ..rerun.sides import Side, make_side
from ..rerun.subjects import find_subjects
from ..rerun.target import CiPoint
from ..rerun.verdicts import DEFAULT_CHANGE_PCT, Question, judge_sides
from ..store.durable import write_atomically
from ..store.workspace import PathLike, Workspace, reference_to
from .consent import Consent

log = logging.getLogger(__name__)


def bisect(
    target: str | int | PathLike,
    *,
    good: str | None = None,
    bad: str | None = None,
    repo: PathLike | None = None,
    build: str | None = None,
    keep_builds: bool = False,
    environments: Sequence[PathLike] = (),
    builds: Sequence[str] = (),
    packages: Sequence[str] = (),
    yes: bool = False,
    ask: Callable[[str], bool] | None = None,
    model: str | None = None,
    metric: str | None = None,
    where: Mapping[str, str] | None = None,
    change: float | None = None,
    max_replicates: int | None = None,
    max_builds: int | None = None,
    timeout: float | None = None,
    build_timeout: float | None = None,
    restart: bool = False,
    output: PathLike | None = None,
    report: PathLike | None = None,
    store: PathLike | None = None,
    config: PathLike | None = None,
    progress: Progress = no_progress,
    **settings: Unpack[Settings],
) -> Bisection:
    """Searches the commits from `good` to `bad`, or `environments`: interpreters, oldest first.

    `torch="OLDER..NEWER"` searches torch's releases or nightlies, and `builds` a list of any, oldest first.
    Their environments are made as `reproduce` makes them, with the same `packages`, `yes` and `ask`.
    `change` is the smallest change worth finding, in percent. The same call resumes a stopped search.
    """
    tolerance_pct = DEFAULT_CHANGE_PCT if change is None else abs(change)
    budget = DEFAULT_BUDGET if max_replicates is None else max_replicates
    _check(budget, [tolerance_pct, max_builds, timeout, build_timeout], [output, report])
    builds, good, bad = _builds(builds, settings.pop("torch", None), good, bad)
    searches_builds = len(builds) > 1 or any(map(is_range, builds))
    if (environments and (builds or settings.get("python"))) or (
        (environments or searches_builds) and (good or bad or repo or build)
    ):
        raise LogscanError(
            "give only a range of commits, only builds of --torch, or only a list of --python."
        )
    if packages and not builds:
        raise LogscanError("--package adds to an environment that logscan makes. Add --torch.")
    ws = Workspace(store, config)
    subject, *others = find_subjects(
        ws, reference_to(target), [model] if model else [], metric, where or {}, combine(settings), progress
    )[0]
    if others:
        raise LogscanError(
            f"bisect follows one benchmark, not {len(others) + 1}. Choose it with --model and --where."
        )

    def side_with(more: Settings) -> Side:
        return make_side(subject, ws.config, settings, more, timeout_s=timeout)

    side, root, made = side_with({}), None, None
    with ExitStack() as stack:
        if builds:
            installer = Installer([side], packages, Consent(yes, ask), stack)
            made = TorchBuilds(installer, builds, max_builds, side_with)
        if made and searches_builds:
            candidates = made.candidates
        elif environments:
            candidates = [Candidate(str(side_with({"python": path}).python)) for path in environments]
        else:
            root = find_repository(Path(repo or ".").expanduser())
            candidates = commits_between(root, *_ends(good, bad, subject.point))
            if not (build or side.plan.command or side.plan.factory):
                raise LogscanError(
                    f"{subject.model} would run on the installed torch at every commit. Say how to build one "
                    "(--build 'python setup.py develop'), or search nightlies with --torch OLDER..NEWER."
                )
            if made:  # one torch for all the commits
                side = made.prepare(made.candidates[0], side)
        if len(set(candidates)) < max(len(candidates), 2):
            raise LogscanError("a list of environments needs two at least, each named once.")
        names = made.ids if made and searches_builds else [candidate.name for candidate in candidates]
        folder = stack.enter_context(_search_folder(ws, names, side, build, keep_builds, restart))
        builder: Builder = made or Builder()
        if root:
            builder = Checkouts(
                repo=root,
                ends=(candidates[0], candidates[-1]),
                folder=folder,
                command=build,
                interleaves=keep_builds or not build,
                timeout_s=build_timeout,
                max_builds=max_builds,
                python=None if made else os.path.expanduser(settings.get("python") or ""),
            )
        runner = CandidateRunner(candidates, side, builder, Journal(folder / "journal.json"), progress)
        if kept := len(runner.journal.replicates()):
            log.info("Resuming with the %d replicates of an earlier run. --restart discards them.", kept)
        search, outcome, stopped = _run(runner, tolerance_pct, budget)
        result = Bisection(
            target_repo=str(root) if root else None,
            start=candidates[0].name,
            end=candidates[-1].name,
            result=[culprit_of(step, runner) for step in sorted(search.steps, key=lambda step: step.first)],
            verdict=outcome,
            reason=explain(outcome, search, runner, stopped),
            kind=_kind(search, runner, ws),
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
            runner.journal.forget_failures(search.steps)
        if outcome != "inconclusive" and isinstance(builder, Checkouts):
            shutil.rmtree(builder.clones, ignore_errors=True)
    return result


def _check(budget: int, amounts: Sequence[float | None], files: Sequence[PathLike | None]) -> None:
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
    builds = [*listed, *([reference_to(torch)] if isinstance(torch, str | os.PathLike) else [])]
    ends = [end.removeprefix("torch=") for end in (good, bad) if end and end.startswith("torch=")]
    if len(ends) == 1:
        raise LogscanError("give both ends as builds: --good torch=OLDER --bad torch=NEWER.")
    return ([*builds, "..".join(ends)], None, None) if ends else (builds, good, bad)


def _ends(good: str | None, bad: str | None, point: CiPoint | None) -> tuple[str, str]:
    old = good or (point.previous_commit if point else None)
    if not old:
        raise LogscanError(
            ("the store has no earlier job at the usual level with a known commit. " if point else "")
            + "Name the older end with --good COMMIT, or search builds with --torch OLDER..NEWER."
        )
    return old, bad or (point.commit if point else None) or "HEAD"


@contextmanager
def _search_folder(
    ws: Workspace, names: list[str], side: Side, build: str | None, keep: bool, restart: bool
) -> Iterator[Path]:
    """The search's folder, locked. Its name is a hash of everything that decides what is measured."""
    # A side's repr leaves out its variables and patterns, and the budgets may change between runs.
    what: tuple[object, ...] = (
        names,
        side,
        sorted(side.env.items()),
        side.patterns,
        build,
        keep,
    )
    what += (side.selection,) if side.plan.command and side.selection else ()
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


def _run(runner: CandidateRunner, tolerance_pct: float, budget: int) -> tuple[Search, Outcome, str | None]:
    """The search, how it ended, and what stopped it early."""
    size = len(runner.candidates)
    search = Search(runner, size, tolerance_pct, budget)
    try:
        ends = runner.replicates("ends", (0, size - 1), FIRST_LOOK)
        runner.judged = runner.metric
        if runner.metric == "speedup":
            # As in `reproduce`, the steadier compiled latency is judged unless eager clearly moved.
            runner.judged = judge_sides(Question("speedup", "higher"), ends[0], ends[1]).metric
        outcome = search.run()
        if outcome == "no-change" and runner.judged != runner.metric:
            runner.judged, search = runner.metric, Search(runner, size, tolerance_pct, budget)
            outcome = search.run()
    except IncompleteError as error:
        return search, "inconclusive", str(error)
    return search, outcome, None


def _kind(search: Search, runner: CandidateRunner, ws: Workspace) -> str | None:
    if not (search.ends and search.ends_differ):
        return None
    direction = runner.journal.replicates()[0].direction(str(runner.judged), ws.config)
    return kind_of(search.ends.comparison.change_pct, direction)
