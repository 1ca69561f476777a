"""A search's findings and their wording. The JSON is a superset of TorchBench's bisection JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median, median_low
from typing import Any

from ..git import Candidate
from ..plans import Plan
from ..sides import Replicate
from ..target import CiPoint
from ..verdicts import percentages
from .runner import CandidateRunner, is_count
from .search import Outcome, Search, Subrange

_METRICS = ("latency_ms", "speedup", "compile_time_s", "gpu_peak_mem_gb", "cpu_peak_mem_gb")
_TORCHBENCH_NAMES = {
    "latency_ms": "latencies",
    "gpu_peak_mem_gb": "gpu_peak_mem",
    "cpu_peak_mem_gb": "cpu_peak_mem",
}
_PRECISIONS = {"float32": "fp32", "float16": "fp16", "bfloat16": "bf16", "amp": "amp"}


@dataclass(frozen=True, kw_only=True)
class MeasuredChange:
    """Medians of the judged metric. The percentages are of geometric means, and None for a count."""

    before: float | str
    after: float | str
    change_pct: float | None
    low_pct: float | None
    high_pct: float | None
    replicates: int  # a side


@dataclass(frozen=True, kw_only=True)
class Digest:
    name: str
    environ: dict[str, str]
    metrics: dict[str, float | str]


@dataclass(frozen=True, kw_only=True)
class Culprit:
    """A confirmed step: commit2 made it, or one of the skipped ones between the two."""

    commit1: str
    commit1_time: str | None
    commit1_digest: Digest
    commit2: str
    commit2_time: str | None
    commit2_digest: Digest
    change: MeasuredChange
    skipped: list[str]


@dataclass(frozen=True, kw_only=True)
class Tried:
    position: int  # 0 is the older end
    name: str
    subject: str | None
    value: float | str | None  # the median of the judged metric
    replicates: int
    skipped: str | None  # why


@dataclass(frozen=True, kw_only=True)
class Bisection:
    target_repo: str | None  # None for a list of environments
    start: str
    end: str
    result: list[Culprit]
    verdict: Outcome
    reason: str
    kind: str | None  # regression, improvement or change, where the ends differ
    model: str
    metric: str | None
    judged_metric: str | None
    change: MeasuredChange | None  # between the ends
    likely_range: tuple[str, str] | None  # where an unfinished search points; not confirmed
    candidates: int
    tried: list[Tried]
    cautions: list[str]
    ci: CiPoint | None
    plan: Plan
    json_file: Path
    report_file: Path


def change_over(subrange: Subrange, runner: CandidateRunner) -> MeasuredChange:
    metric, margin = runner.judged or str(runner.metric), subrange.margin()
    before, after = _replicates(subrange, runner)
    change, low, high = [None] * 3 if is_count(metric, before[0]) else percentages(subrange.change, margin)
    return MeasuredChange(
        before=_median(before, metric),
        after=_median(after, metric),
        change_pct=change,
        low_pct=low,
        high_pct=high,
        replicates=subrange.pairs * runner.block,
    )


def culprit_of(step: Subrange, runner: CandidateRunner) -> Culprit:
    old, *between, new = runner.candidates[step.first : step.last + 1]
    before, after = _replicates(step, runner)
    return Culprit(
        commit1=old.name,
        commit1_time=_git_time(old),
        commit1_digest=_digest(old, before, runner),
        commit2=new.name,
        commit2_time=_git_time(new),
        commit2_digest=_digest(new, after, runner),
        change=change_over(step, runner),
        skipped=[candidate.name for candidate in between],
    )


def all_tried(runner: CandidateRunner) -> list[Tried]:
    journal = runner.journal
    positions = {position for position, some in journal.runs.items() if some} | set(journal.failures)
    return [
        Tried(
            position=position,
            name=runner.candidates[position].name,
            subject=runner.candidates[position].subject,
            value=_median(journal.replicates(position), runner.judged or str(runner.metric)),
            replicates=len(journal.replicates(position)),
            skipped=journal.failures.get(position),
        )
        for position in sorted(positions)
    ]


def _replicates(subrange: Subrange, runner: CandidateRunner) -> list[list[Replicate]]:
    return [runner.journal.replicates(position) for position in (subrange.first, subrange.last)]


def _median(replicates: Sequence[Replicate], metric: str) -> Any:
    values = [value for replicate in replicates if (value := replicate.value(metric)) is not None]
    if not values:
        return None
    return median_low(values) if isinstance(values[0], str) else median(values)


def _git_time(candidate: Candidate) -> str | None:
    return f"{candidate.time:%Y-%m-%d %H:%M:%S %z}" if candidate.time else None


def _digest(candidate: Candidate, replicates: Sequence[Replicate], runner: CandidateRunner) -> Digest:
    facts, plan = replicates[0].environment, runner.side.plan
    environ = {
        "pytorch_git_version": facts.get("torch_commit"),
        "pytorch_version": facts.get("torch"),
        "device": facts.get("device"),
        "git_commit_hash": candidate.name,
    }
    medians = {m: _median(replicates, m) for m in (str(runner.metric), *(replicates[0].printed or _METRICS))}
    return Digest(
        name="logscan",
        environ={name: value for name, value in environ.items() if value},
        metrics={_key(plan, metric): value for metric, value in medians.items() if value is not None},
    )


def _key(plan: Plan, metric: str) -> str:
    """The metric's name in TorchBench's test_bench. A user's command has None for each setting."""
    arguments = ["--torchdynamo", plan.backend] if plan.backend not in (None, "none") else []
    arguments += ["--precision", _PRECISIONS[plan.dtype]] if plan.dtype else []
    return (
        f"model={plan.model}, test={plan.mode}, device={plan.device}, bs={plan.batch_size}, "
        f"extra_args={arguments}, metric={_TORCHBENCH_NAMES.get(metric, metric)}"
    )


def explain(outcome: Outcome, search: Search, runner: CandidateRunner, stopped: str | None) -> str:
    noun = "commit" if runner.candidates[0].time else "environment"
    names = " and ".join(runner.candidates[step.last].label for step in search.steps)
    if stopped:
        return f"{stopped} Run the same command to go on."
    if outcome == "found":
        return f"Runs in turns confirm that the change came with {names}."
    if outcome == "partial":
        return (
            f"Runs in turns confirm a step at {names}, but the ends differ by more. "
            f"No other {noun} was found to carry a third of the change."
        )
    if outcome == "range":
        return (
            f"Runs in turns confirm the step, but {noun}s that could not be built or run hide which one "
            "made it. The same command tries them again."
        )
    if outcome == "gradual":
        return f"The ends differ, twice over, but the change is spread out: no one {noun} carries most of it."
    if outcome == "no-change":
        return (
            f"The ends show no difference, and one of {search.tolerance_pct:g}% is ruled out, so there is "
            "nothing to bisect. To look closer, lower --change."
        )
    remedy = "Raise --max-replicates: what was measured is kept."
    if not search.total:
        return f"The budget ended before it was clear whether the ends differ. {remedy}"
    drift = (
        "" if runner.builder.interleaves else " If the machine's speed wanders, --keep-builds is the cure."
    )
    return f"The budget ended before any step was confirmed. {remedy}{drift}"


def cautions(outcome: Outcome, search: Search, runner: CandidateRunner) -> Iterator[str]:
    yield from dict.fromkeys(warning for r in runner.journal.replicates() for warning in r.warnings)
    if runner.judged not in (None, runner.metric):
        yield f"eager latency showed no clear change, so the steadier {runner.judged} was judged."
    if outcome == "no-change" and runner.candidates[0].time:
        yield "the commits ran in checkouts. A program that is installed elsewhere was the same for all."
    for step in search.steps:
        culprit = runner.candidates[step.last]
        if len(culprit.parents) > 1:
            ours = runner.candidates[step.last - 1]
            theirs = next(parent for parent in culprit.parents if parent != ours.name)[:10]
            yield (
                f"{culprit.label} is a merge. To search what it brought in, give:\n"
                f"--good $(git merge-base {ours.label} {theirs}) --bad {theirs}"
            )
