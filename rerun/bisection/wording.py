"""Why a search ended as it did, and what its reader should beware of."""

from collections.abc import Iterator

from .bench import CandidateRunner
from .search import Outcome, Search


def explain(outcome: Outcome, search: Search, bench: CandidateRunner, stopped: str | None) -> str:
    noun = "commit" if bench.candidates[0].time else "environment"
    names = " and ".join(bench.candidates[step.last].label for step in search.steps)
    if stopped:
        return f"{stopped} Run the same command to go on."
    if outcome == "found":
        return f"Fresh replicates confirm that the change came with {names}."
    if outcome == "partial":
        return (
            f"Fresh replicates confirm a step at {names}, but the ends differ by more. "
            f"No other {noun} was found to carry a third of the change."
        )
    if outcome == "range":
        return (
            f"Fresh replicates confirm the step, but {noun}s that could not be built or run hide which one "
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
    if not search.ends_differ:
        return (
            "The ends differed at first, but not when measured again: that was noise or the machine's drift."
        )
    drift = "" if bench.interleaves else " If the machine's speed wanders, --keep-builds is the cure."
    return f"The budget ended before any step was confirmed. {remedy}{drift}"


def cautions(outcome: Outcome, search: Search, bench: CandidateRunner) -> Iterator[str]:
    yield from dict.fromkeys(warning for r in bench.journal.replicates() for warning in r.warnings)
    if bench.judged not in (None, bench.metric):
        yield f"eager latency showed no clear change, so the steadier {bench.judged} was judged."
    if outcome == "no-change" and bench.candidates[0].time:
        yield (
            "the commits ran from a private clone, without your uncommitted changes. If the benchmark reads "
            "your working copy or an installed one, both ends ran that: use relative paths, or a --build "
            "that installs and no --keep-builds."
        )
    for step in search.steps:
        culprit = bench.candidates[step.last]
        if len(culprit.parents) > 1:
            ours = bench.candidates[step.last - 1]
            theirs = next(parent for parent in culprit.parents if parent != ours.name)[:10]
            yield (
                f"{culprit.label} is a merge. To search what it brought in, give:\n"
                f"--good $(git merge-base {ours.label} {theirs}) --bad {theirs}"
            )
