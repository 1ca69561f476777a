"""Finds the results that the history leads us to expect, and that a run lacks."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, dropwhile, islice

from ...core.metrics import is_explanatory
from ...core.records import Job, Series
from ..failures import is_failure
from .baseline import accepted_positions
from .judgement import FINDINGS, Judgement, revised
from .pairing import Pair, by_model, fitting, renamed_entry
from .rules import is_news

# A rename is looked for among this many new series, which bounds the time where everything is new.
_MOST_CANDIDATES = 200
_RECENT_RUNS = 10
# The kinds of output that hold different metrics. Any other form is printed text.
_KIND_OF_FORM = {"json": "saved", "csv": "saved", "history": "history"}


def peer_jobs(
    pairs: Sequence[Pair], unpaired: Sequence[Series], jobs: Sequence[str], same_name: Collection[str]
) -> list[str]:
    """The earlier jobs of the same shard and configuration as the run, oldest first, from among `jobs`.

    Such a job has over half of the run's known models. If no model is known, any job of the run's source
    will do, and those of its tool are preferred. `same_name` are the jobs that share the run's name.
    """
    of_model: dict[str, set[str]] = {}
    for old in (pair.old for pair in pairs if pair.old):
        of_model.setdefault(old.key.model, set()).update(old.rows.values("job_id"))
    shared = Counter(job for own in of_model.values() for job in own)
    alike = {job for job, n in shared.items() if n > len(of_model) / 2}
    if pairs and not of_model:
        key = pairs[0].new.key
        of_source = [
            one
            for one in unpaired
            if all(a == b or not (a and b) for a, b in zip(one.key.source, key.source, strict=True))
        ]
        of_tool = [one for one in of_source if one.key.labels.get("suite") == key.labels.get("suite")]
        alike = {job for one in of_tool or of_source for job in one.rows.values("job_id")}
    wanted = alike.intersection(same_name) or alike or set(same_name)
    return [job for job in jobs if job in wanted]


def judge_absences(
    unpaired: Sequence[Series],
    pairs: Sequence[Pair],
    checked: Sequence[Judgement],
    peers: Sequence[str],
    job: Job,
    history: Sequence[Series],
) -> Iterator[tuple[Judgement, Series]]:
    """A result for each of the `unpaired` series that the last peer had. `checked` has one for each pair."""
    stored = {one.key: one for one in history}
    kinds = {_KIND_OF_FORM.get(form) for pair in pairs for form in pair.new.rows.values("form")}
    added = [pair.new for pair in pairs if not pair.old]
    added_to = by_model(added)
    gone = [one for one in unpaired if peers and peers[-1] in one.rows.values("job_id")]
    # `ran_together`, for all pairs at once.
    benchmark = partial(replace, metric="", unit=None)
    together = fitting([benchmark(one.key) for one in gone], [benchmark(r.series) for r in checked if gone])
    for i, one in enumerate(gone):
        key, last = one.key, one.points.row(-1, named=True)
        # Counters are printed only when they are not zero, and most tools print a status only for a failure.
        if is_explanatory(key.metric) or (key.metric == "run_status" and is_failure(last["status"])):
            continue
        record = _absence_record(one, peers)
        if not record or record[-1] or _in_another_shard(stored[key], job, peers):
            continue
        siblings = [checked[j] for j in together[i]]
        # Another finding already explains it: the failure that stopped it, or a result that may be this one.
        if any(
            r.verdict == "failing" or (r.reason == "ambiguous" and r.metric == key.metric) for r in siblings
        ):
            continue
        # A tool's text and its JSON hold different metrics, and the run may be in the other form.
        is_other_form = (
            siblings
            and _KIND_OF_FORM.get(last["form"]) not in kinds
            and not any(is_failure(r.status) for r in siblings)
        )
        is_expected = is_news(record) or len(added) == len(pairs) > 0  # nothing matches at all
        of_others = (new for new in added if new.key.model != key.model)
        candidates = islice(chain(added_to.get(key.model, ()), of_others), _MOST_CANDIDATES)
        result = Judgement(
            model=key.model,
            metric=key.metric,
            series=key,
            direction=one.direction,
            verdict="unreported" if is_other_form else "missing" if is_expected else "flaky",
            runs_before=len(record),
            renamed_entry=renamed_entry(key, [new.key for new in candidates]),
            note=f"no result; last seen in job {last['job_id']}",
        )
        yield result, one


def _absence_record(series: Series, peers: Sequence[str]) -> list[bool]:
    """Whether each peer lacked this series, from its first run or its last accepted change onward."""
    present = set(series.rows.values("job_id")[max(accepted_positions(series, series.rows), default=0) :])
    return list(dropwhile(bool, (job not in present for job in peers)))


def _in_another_shard(series: Series, job: Job, peers: Sequence[str]) -> bool:
    """Whether a job of another kind has this series at this job's commit."""
    runs = zip(series.rows.values("job_id"), series.rows.values("commit"), strict=True)
    return any(commit and commit == job.commit and run not in (job.job_id, *peers) for run, commit in runs)


def with_lost_repetitions(results: Sequence[Judgement], pairs: Sequence[Pair]) -> list[Judgement]:
    """Marks the results that were repeated less often than always before, as when the run was cut off.

    A run that repeats all of its benchmarks less often was asked to.
    """
    counts = {}
    for i, (new, old) in enumerate((pair.new, pair.old) for pair in pairs):
        usual = set(old.rows[-_RECENT_RUNS:].values("repetitions")) if old else set()
        if len(usual) == 1 and (always := usual.pop() or 1) > 1:
            counts[i] = min(new.rows.values("repetitions")), always
    is_alone = len({(results[i].model, results[i].series.labels) for i in counts}) == 1
    asked = 1 if is_alone else min(max((now / always for now, always in counts.values()), default=1), 1)
    judged = list(results)
    for i, (now, always) in counts.items():
        if now / always < asked and results[i].verdict not in FINDINGS:
            note = f"it ran {now} of its usual {always} times"
            judged[i] = revised(results[i], verdict="missing", reason=None, note=note)
    return judged
