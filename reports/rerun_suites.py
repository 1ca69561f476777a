"""Views of several models' re-runs, and the choice of a view for whatever `reproduce` returned."""

from collections.abc import Iterator, Mapping

from ..rerun.results import Rerun, RerunPlan
from ..rerun.run_config import Replicate
from ..rerun.suites import SuiteRerun, median_of
from ..rerun.verdicts import in_asked_metric
from .environments import setup_blocks
from .names import series_name
from .profiles import profile_blocks
from .reruns import cautions, differences_table, plan_view, rerun_view, verdict_span
from .view import Block, Cell, Facts, Heading, Span, View, filled_columns
from .wording import amount, count, percent


def view_of(result: Rerun | RerunPlan | SuiteRerun | list[RerunPlan]) -> View:
    if isinstance(result, list):
        blocks = [block for plan in result for block in plan_view(plan, with_setup=False).blocks]
        return View(result, [*blocks, *setup_blocks(result[0].setup, planned=True)])
    if isinstance(result, SuiteRerun):
        return _suite_view(result)
    return rerun_view(result) if isinstance(result, Rerun) else plan_view(result)


def _suite_view(suite: SuiteRerun) -> View:
    title = f"{count(len(suite.reruns) + len(suite.skipped), 'model')}, {suite.metric}"
    table = [_row(rerun, suite.metric) for rerun in suite.reruns]
    if mean := suite.geometric_mean:
        cells = _cells(mean.baseline, mean.suspect, mean.unit, mean.change_pct, mean.low_pct, mean.high_pct)
        table.append({"model": f"geometric mean of {mean.models}", **cells, "verdict": None})
    blocks: list[Block] = [Heading(title + (f", job {suite.job_id}" if suite.job_id else ""))]
    blocks += [*setup_blocks(suite.setup), filled_columns(table)]
    if shared := [
        d
        for d in suite.reruns[0].side_differences
        if all(d in r.side_differences for r in suite.reruns)
        and not (suite.setup and d.field in ("interpreter", "harness"))
    ]:
        blocks.append(differences_table(["differs", "baseline", "suspect"], shared, "-"))
    for rerun in suite.reruns:
        if rerun.profile:
            name = series_name(rerun.model, rerun.params.describe())
            blocks += [Heading(f"Profile of {name}"), *profile_blocks(rerun.profile)]
    return View(suite, [*blocks, Facts(list(_findings(suite)))], list(_csv_rows(suite)))


def _numbers(
    rerun: Rerun,
) -> tuple[float | None, float | None, str | None, float | None, float | None, float | None]:
    baseline: list[Replicate] = rerun.baseline.replicates if rerun.baseline else []
    found = rerun.comparison
    pct, low, high = (
        in_asked_metric(found, rerun.judged_metric, rerun.metric) if found else (None, None, None)
    )
    return (
        median_of(baseline, rerun.metric),
        median_of(rerun.replicates, rerun.metric),
        rerun.unit,
        pct,
        low,
        high,
    )


def _row(rerun: Rerun, metric: str | None) -> dict[str, Cell]:
    label = " ".join(
        filter(None, [rerun.params.describe(), None if rerun.metric == metric else rerun.metric])
    )
    verdict = verdict_span(rerun.verdict, rerun.headline.partition(":")[0])  # the row has the numbers
    return {"model": series_name(rerun.model, label), **_cells(*_numbers(rerun)), "verdict": verdict}


def _cells(
    baseline: float | None,
    suspect: float | None,
    unit: str | None,
    change: float | None,
    low: float | None,
    high: float | None,
) -> dict[str, Cell]:
    return {
        "baseline": None if baseline is None else amount(baseline, unit, 4),
        "suspect": None if suspect is None else amount(suspect, unit, 4),
        "change": None if change is None else percent(change, signed=True),
        "95% interval": None
        if low is None
        else f"{percent(low, signed=True)} to {percent(high, signed=True)}",
    }


def _findings(suite: SuiteRerun) -> Iterator[tuple[str, Cell]]:
    for one in suite.skipped:
        yield "skipped", Span(f"{one.model}: {one.reason.splitlines()[0].removesuffix(' You can:')}", "warn")
    for rerun in suite.reruns:
        if rerun.plan.not_honoured:
            yield "not honoured", Span(f"{rerun.model}: {', '.join(rerun.plan.not_honoured)}", "warn")
    yield from (
        ("caution", Span(text, "warn"))
        for text in dict.fromkeys(t for r in suite.reruns for t in cautions(r))
    )
    yield "ran on", suite.reruns[0].device_name
    yield "verdict", verdict_span(suite.verdict, suite.headline)
    yield "reason", suite.reason


def _csv_rows(suite: SuiteRerun) -> Iterator[Mapping[str, object]]:
    columns = "baseline", "suspect", "unit", "change_pct", "low_pct", "high_pct"
    for rerun in suite.reruns:
        named = {"model": rerun.model, "params": rerun.params, "metric": rerun.metric}
        yield (
            named
            | dict(zip(columns, _numbers(rerun), strict=True))
            | {"verdict": rerun.verdict, "id": rerun.id}
        )
    yield from ({"model": one.model, "verdict": "inconclusive"} for one in suite.skipped)
    if mean := suite.geometric_mean:
        numbers = {name: getattr(mean, name) for name in columns}
        yield {"model": "(geometric mean)", "metric": suite.metric, **numbers, "verdict": suite.verdict}
