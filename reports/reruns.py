"""Views of what `reproduce` returns: a plan, a re-run, or a suite of re-runs."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import median
from typing import Any

from ..analysis.environment import Difference
from ..core.labels import NO_LABELS, Labels
from ..core.metrics import describe_metric
from ..rerun.plans import Plan
from ..rerun.results import Rerun, RerunPlan
from ..rerun.settings import SETTINGS
from ..rerun.sides import Replicate
from ..rerun.suites import SuiteRerun, median_of
from ..rerun.verdicts import in_asked_metric
from .environments import setup_blocks
from .names import series_name
from .profiles import profile_blocks
from .view import Block, Cell, Facts, Heading, Paragraph, Span, Table, Verbatim, View, filled_columns
from .wording import amount, count, number, percent, verdict_span

_SUITE_COLUMNS = "baseline", "suspect", "unit", "change_pct", "low_pct", "high_pct"
_COLUMNS = {
    "eager_ms": "eager ms",
    "compiled_ms": "compiled ms",
    "speedup": "speedup",
    "compile_time_s": "compile s",
    "gpu_peak_mem_gb": "GPU GB",
    "cpu_peak_mem_gb": "host GB",
    "accuracy": "accuracy",
}


def plan_view(plan: Plan, *, with_setup: bool = True) -> View:
    if not isinstance(plan, RerunPlan):
        return View(plan, [Heading(f"Plan: {_title(plan, plan.metric)}"), *_plan_blocks(plan)])
    # The harness's needs are not listed where logscan will fetch the harness itself.
    shown = (
        replace(plan, needs=()) if plan.setup and plan.setup.suspect and plan.setup.suspect.harness else plan
    )
    blocks = [Heading(f"Plan: {_title(plan, plan.metric, plan.params)}"), *_plan_blocks(shown)]
    blocks += _differences_table(plan.side_differences)
    if plan.baseline and plan.baseline.stored_as:
        blocks.append(Facts([("baseline", f"the stored run {plan.baseline.stored_as}")]))
    elif plan.baseline and not (plan.side_differences or plan.setup or plan.baseline.commit):
        blocks.append(Facts([("baseline", "the same as the suspect")]))
    return View(plan, [*blocks, *setup_blocks(plan.setup if with_setup else None, planned=True)])


def _title(plan: Plan, metric: str | None, params: Labels = NO_LABELS) -> str:
    name = series_name(plan.model, params.describe())
    return f"{name} {metric or ''}".strip() + (f", job {plan.job_id}" if plan.job_id else "")


def _plan_blocks(plan: Plan) -> Iterator[Block]:
    by_source: dict[str, list[str]] = {}
    for name in SETTINGS:
        if source := plan.sources.get(name):
            value = getattr(plan, name)
            text = ("on" if value else "off") if isinstance(value, bool) else value
            by_source.setdefault(source, []).append(f"{name}={text}")
    command = plan.command if isinstance(plan.command, str | None) else shlex.join(plan.command)
    yield Facts(
        [
            *((source, ", ".join(settings)) for source, settings in by_source.items()),
            ("inductor", ", ".join(f"{name}={value}" for name, value in plan.inductor.items()) or None),
            ("factory", plan.factory),
            ("command", command),
            ("harness", _harness(plan) if plan.needs_harness else None),
            *(("needs", need) for need in plan.needs),
            ("not honoured", Span(", ".join(plan.not_honoured), "warn") if plan.not_honoured else None),
            ("no effect", ", ".join(flag.split()[0] for flag in plan.ignored) or None),
            *(("note", note) for note in plan.notes),
        ]
    )


def _harness(plan: Plan) -> str:
    return " ".join([plan.harness or f"benchmarks/dynamo/{plan.suite}.py", *plan.harness_switches])


def _sides(rerun: Rerun) -> dict[str, list[Replicate]]:
    if rerun.baseline:
        return {"baseline": rerun.baseline.replicates, "suspect": rerun.replicates}
    return {"local": rerun.replicates}


def rerun_view(rerun: Rerun) -> View:
    sides = _sides(rerun)
    blocks: list[Block] = [Heading(_title(rerun.plan, rerun.metric, rerun.params)), *_plan_blocks(rerun.plan)]
    blocks += [*setup_blocks(rerun.setup), _replicates_table(sides, rerun)]
    blocks += _differences_table(rerun.differences, ("CI", "here"), "not stated")
    blocks += _differences_table(_side_differences(rerun))
    if rerun.profile:
        blocks += profile_blocks(rerun.profile)
    blocks.append(Facts(list(_findings(rerun, sides))))
    for step in rerun.next_steps:
        blocks += [Paragraph(step.purpose), *([Verbatim("\n".join(step.commands))] if step.commands else [])]
    rows = [
        {"side": side, "replicate": n, **{name: getattr(r, name) for name in _COLUMNS}, **r.printed}
        | {"verdict": rerun.verdict}
        for side, replicates in sides.items()
        for n, r in enumerate(replicates, 1)
    ]
    return View(rerun, blocks, rows)


def _replicates_table(sides: dict[str, list[Replicate]], rerun: Rerun) -> Table:
    everything = [r for replicates in sides.values() for r in replicates]
    shown = {name: label for name, label in _COLUMNS.items() if any(getattr(r, name) for r in everything)}
    metric = rerun.metric or ""
    in_a_column = any(getattr(r, name) == r.value(metric) for r in everything for name in shown)
    extra = [] if in_a_column else [metric]
    unit = f" ({rerun.unit})" if rerun.unit and not describe_metric(metric).unit else ""

    def cell(value: Any) -> Cell:
        return value if isinstance(value, str) else number(value, 4)

    rows = [
        [f"{side} {n}", *(cell(getattr(r, name)) for name in shown), *(cell(r.value(m)) for m in extra)]
        for side, replicates in sides.items()
        for n, r in enumerate(replicates, 1)
    ]
    return Table(["process", *shown.values(), *(name + unit for name in extra)], rows)


def _side_differences(rerun: Rerun) -> list[Difference]:
    """Without the paths of environments that logscan made, which are described in words."""
    made = (
        ("interpreter", "harness")
        if rerun.setup
        else ("folder",)
        if rerun.baseline and rerun.baseline.commit
        else ()
    )
    return [d for d in rerun.side_differences if d.field not in made]


def _differences_table(
    differences: Sequence[Difference], sides: Sequence[str] = ("baseline", "suspect"), absent: str = "-"
) -> list[Table]:
    rows = [[d.field, d.before or absent, d.after or "-"] for d in differences if d.before or d.after]
    return [Table(["differs", *sides], rows)] if rows else []


def _findings(rerun: Rerun, sides: dict[str, list[Replicate]]) -> Iterator[tuple[str, Cell]]:
    if (ci := rerun.ci) and (ci.value is not None or ci.status):
        usual = (
            f", {percent(ci.change_pct, signed=True)} from its usual {number(ci.level)}" if ci.level else ""
        )
        ordinary = ": within its noise" if ci.level and not ci.suspicious else ""
        yield "CI", ci.status if ci.value is None else f"{number(ci.value)}{usual}{ordinary}"
    for side, replicates in sides.items():
        values = [value for r in replicates if isinstance(value := r.value(rerun.metric or ""), float | int)]
        if values:
            processes = count(len(values), "process", "processes")
            spread = f"{number(min(values), 4)} to {number(max(values), 4)}"
            unit = None if describe_metric(rerun.metric or "").unit else rerun.unit  # else its name tells
            yield (
                side,
                f"{number(median(values))}{f' {unit}' if unit else ''} (median of {processes}, {spread})",
            )
    if found := rerun.comparison:
        change, limits = percent(found.change_pct, signed=True), interval(found.low_pct, found.high_pct)
        yield "change", f"{rerun.judged_metric} {change} (95% interval {limits})"
    torch = rerun.replicates[0].environment.get("torch") if rerun.replicates else None
    yield "ran on", ", ".join(filter(None, [rerun.device_name, torch and f"torch {torch}"])) or None
    yield "stored as", rerun.id
    yield from (("caution", Span(text, "warn")) for text in _cautions(rerun))
    yield "verdict", verdict_span(rerun.verdict, rerun.headline)
    yield "reason", rerun.reason


def _cautions(rerun: Rerun) -> Iterator[str]:
    yield from dict.fromkeys(
        w for replicates in _sides(rerun).values() for r in replicates for w in r.warnings
    )
    if rerun.baseline and rerun.baseline.stored_as:
        yield f"the baseline {rerun.baseline.stored_as} ran earlier, so the machine's drift counts as change."
    elif rerun.baseline and not rerun.side_differences:
        yield "the baseline's settings are the suspect's, so this run shows only the noise."
    differing = {d.field.partition(".")[0] for d in rerun.side_differences}
    if (
        "inductor" in differing
        and "counter" not in differing
        and not rerun.plan.harness
        and not rerun.stopped
    ):
        yield "the compiler's counters are the same on both sides: the option may have done nothing."


def view_of(result: Rerun | RerunPlan | SuiteRerun | list[RerunPlan]) -> View:
    if isinstance(result, list):
        blocks = [block for plan in result for block in plan_view(plan, with_setup=False).blocks]
        return View(result, [*blocks, *setup_blocks(result[0].setup, planned=True)])
    if isinstance(result, SuiteRerun):
        return _suite_view(result)
    return rerun_view(result) if isinstance(result, Rerun) else plan_view(result)


def _suite_view(suite: SuiteRerun) -> View:
    title = f"{count(len(suite.reruns) + len(suite.skipped), 'model')}, {suite.metric}"
    table = [_suite_row(rerun, suite.metric) for rerun in suite.reruns]
    if mean := suite.geometric_mean:
        table.append({"model": f"geometric mean of {mean.models}", **_cells(vars(mean)), "verdict": None})
    blocks: list[Block] = [Heading(title + (f", job {suite.job_id}" if suite.job_id else ""))]
    blocks += [*setup_blocks(suite.setup), filled_columns(table)]
    shared = [
        d for d in _side_differences(suite.reruns[0]) if all(d in r.side_differences for r in suite.reruns)
    ]
    blocks += _differences_table(shared)
    for rerun in suite.reruns:
        if rerun.profile:
            name = series_name(rerun.model, rerun.params.describe())
            blocks += [Heading(f"Profile of {name}"), *profile_blocks(rerun.profile)]
    return View(suite, [*blocks, Facts(list(_suite_findings(suite)))], list(_csv_rows(suite)))


def _numbers(rerun: Rerun) -> dict[str, Any]:
    """A model's figures, under the names that SuiteMean gives the suite's."""
    baseline, found = rerun.baseline.replicates if rerun.baseline else [], rerun.comparison
    medians = (median_of(replicates, rerun.metric) for replicates in (baseline, rerun.replicates))
    change = in_asked_metric(found, rerun.judged_metric, rerun.metric) if found else (None, None, None)
    return dict(zip(_SUITE_COLUMNS, (*medians, rerun.unit, *change), strict=True))


def _suite_row(rerun: Rerun, metric: str | None) -> dict[str, Cell]:
    label = " ".join(
        filter(None, [rerun.params.describe(), None if rerun.metric == metric else rerun.metric])
    )
    verdict = verdict_span(rerun.verdict, rerun.headline.partition(":")[0])  # the row has the numbers
    return {"model": series_name(rerun.model, label), **_cells(_numbers(rerun)), "verdict": verdict}


def _cells(numbers: Mapping[str, Any]) -> dict[str, Cell]:
    baseline, suspect, unit, change, low, high = (numbers[name] for name in _SUITE_COLUMNS)
    return {
        "baseline": None if baseline is None else amount(baseline, unit, 4),
        "suspect": None if suspect is None else amount(suspect, unit, 4),
        "change": None if change is None else percent(change, signed=True),
        "95% interval": None if low is None else interval(low, high),
    }


def interval(low_pct: float | None, high_pct: float | None) -> str:
    return f"{percent(low_pct, signed=True)} to {percent(high_pct, signed=True)}"


def _suite_findings(suite: SuiteRerun) -> Iterator[tuple[str, Cell]]:
    for one in suite.skipped:
        yield "skipped", Span(f"{one.model}: {one.reason.splitlines()[0].removesuffix(' You can:')}", "warn")
    for rerun in suite.reruns:
        if rerun.plan.not_honoured:
            yield "not honoured", Span(f"{rerun.model}: {', '.join(rerun.plan.not_honoured)}", "warn")
    yield from (
        ("caution", Span(text, "warn"))
        for text in dict.fromkeys(t for r in suite.reruns for t in _cautions(r))
    )
    yield "ran on", suite.reruns[0].device_name
    yield "verdict", verdict_span(suite.verdict, suite.headline)
    yield "reason", suite.reason


def _csv_rows(suite: SuiteRerun) -> Iterator[Mapping[str, object]]:
    for rerun in suite.reruns:
        named = {"model": rerun.model, "params": rerun.params, "metric": rerun.metric}
        yield (named | _numbers(rerun) | {"verdict": rerun.verdict, "id": rerun.id})
    yield from ({"model": one.model, "verdict": "inconclusive"} for one in suite.skipped)
    if mean := suite.geometric_mean:
        numbers = {name: getattr(mean, name) for name in _SUITE_COLUMNS}
        yield {"model": "(geometric mean)", "metric": suite.metric, **numbers, "verdict": suite.verdict}
