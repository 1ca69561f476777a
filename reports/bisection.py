"""The view of a bisection. As Markdown, it is the signal report."""

from collections.abc import Iterator

from ..core.results import plain
from ..rerun.bisection.results import Bisection, Culprit, MeasuredChange, Tried
from .reruns import interval, plan_view
from .view import Block, Cell, Facts, Heading, Paragraph, Span, Table, Tone, Verbatim, View
from .wording import count, number, percent

_KIND_TONES: dict[str | None, Tone] = {"regression": "bad", "improvement": "good"}


def bisection_view(found: Bisection) -> View:
    title = f"{found.model} {found.judged_metric or ''}".strip()
    signal = found.kind if found.verdict != "inconclusive" else None
    blocks: list[Block] = [
        Heading(f"{(signal or 'bisection').capitalize()}: {title}"),
        Facts(list(_summary(found))),
    ]
    for culprit in found.result:
        blocks += [
            Heading("Suspects" if culprit.skipped else "Culprit"),
            Facts(list(_culprit(culprit, found))),
        ]
    blocks += [Heading("Measured"), _tried_table(found), *plan_view(found.plan).blocks[1:]]
    for caution in found.cautions:
        text, *to_paste = caution.split("\n", 1)  # prose is wrapped, which would break a command
        blocks += [Paragraph(Span(f"Caution: {text}", "warn")), *map(Verbatim, to_paste)]
    return View(found, blocks, [{**plain(tried), "verdict": found.verdict} for tried in found.tried])


def _summary(found: Bisection) -> Iterator[tuple[str, Cell]]:
    yield "verdict", Span(found.verdict, "good" if found.verdict in ("found", "no-change") else "warn")
    yield "reason", found.reason
    size = (
        count(found.candidates - 1, "commit") if found.target_repo else count(found.candidates, "environment")
    )
    yield "range", f"{_short(found.start, found)} to {_short(found.end, found)} ({size})"
    yield "ends", _change(found.change) if found.change else None
    if found.kind:
        unknown = ": the metric has no better direction" if found.kind == "change" else ""
        yield "kind", Span(found.kind + unknown, _KIND_TONES.get(found.kind))
    if found.likely_range:
        old, new = (_short(name, found) for name in found.likely_range)
        yield "likely", f"after {old}, up to {new} (not confirmed)"
    if found.ci and found.ci.change_pct is not None:
        usual = f"{percent(found.ci.change_pct, signed=True)} from its usual {number(found.ci.level)}"
        yield "CI", f"job {found.plan.job_id} has {found.metric} {number(found.ci.value)}, {usual}"


def _culprit(culprit: Culprit, found: Bisection) -> Iterator[tuple[str, Cell]]:
    subjects = {tried.name: tried.subject for tried in found.tried}
    sides = {
        "control": (culprit.commit1, culprit.commit1_time, culprit.commit1_digest.environ),
        "treatment": (culprit.commit2, culprit.commit2_time, culprit.commit2_digest.environ),
    }
    for side, (name, time, environ) in sides.items():
        torch = f"torch {environ['pytorch_version']}" if "pytorch_version" in environ else None
        details = ", ".join(filter(None, [subjects[name], time, torch]))
        yield side, f"{name} ({details})" if details else name
    if culprit.skipped:
        yield "one of", ", ".join(_short(name, found) for name in (*culprit.skipped, culprit.commit2))
    yield str(found.judged_metric), _change(culprit.change)
    yield "ran on", culprit.commit2_digest.environ.get("device")


def _change(change: MeasuredChange) -> str:
    values = f"{_value(change.before)} to {_value(change.after)}"
    if change.change_pct is None:
        return f"{values} ({change.replicates} replicates a side)"
    size, limits = percent(change.change_pct, signed=True), interval(change.low_pct, change.high_pct)
    return f"{size} (95% interval {limits}); medians {values}, {change.replicates} replicates a side"


def _tried_table(found: Bisection) -> Table:
    culprits = {culprit.commit2 for culprit in found.result if not culprit.skipped}

    def note(tried: Tried) -> Cell:
        if tried.skipped:
            return Span(f"skipped: {tried.skipped.splitlines()[0].removesuffix(' Its last output:')}", "warn")
        return Span("culprit", _KIND_TONES.get(found.kind)) if tried.name in culprits else None

    return Table(
        ["#", "commit" if found.target_repo else "environment", "median", "replicates", "note"],
        [
            [str(t.position), _short(t.name, found), _value(t.value), str(t.replicates), note(t)]
            for t in found.tried
        ],
    )


def _short(name: str, found: Bisection) -> str:
    return name[:10] if found.target_repo else name


def _value(value: float | str | None) -> str:
    return value if isinstance(value, str) else number(value)
