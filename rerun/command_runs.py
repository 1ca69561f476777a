"""A replicate from a command whose output the parsers read."""

import re
import shlex
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from statistics import median

from ..analysis.failures import is_failure
from ..core.errors import LogscanError
from ..core.flat_keys import flat_keys
from ..core.labels import POSITION, Labels
from ..core.metrics import is_passing
from ..core.records import Job, Measurement
from ..core.resolution import last_digit
from ..core.selection import meets, plain_name
from ..core.series_key import differing_names
from ..core.units import convert, dimension_of
from ..parsers.files import Kind
from ..store.ingest.entries import rows_in, tables_of_file
from ..store.ingest.importing import read_files
from ..store.ingest.options import InputOptions
from .processes import Process, RunError
from .sides import Replicate, Side
from .verdicts import DEFAULT_CHANGE_PCT

WHOLE_SUITE = "the benchmark"  # in place of a model's name, where all that a command prints is wanted
_REMEDY = " Give another --metric, or --take LABEL. `logscan discover -` lists an output's labels."


class CommandRun(Process):
    what = "command"

    @property
    def table(self) -> Path:
        """Where the harness writes its CSV, which is read after the output."""
        return self.scratch / "results.csv"

    def start_command(self) -> None:
        plan = self.side.plan
        assert plan.command is not None
        prelude = self._lead_with_interpreter() if self.side.python else ""
        # Apart from stderr, where a warning would spoil a table.
        prelude += f"exec >{shlex.quote(str(self.scratch / 'stdout'))};"
        model = "" if plan.model == WHOLE_SUITE else plan.model
        self.start_tethered(expand(plan.command, model, self.side.selection), prelude)

    def run(self) -> tuple[Path, list[Measurement]]:
        """The file that holds the results, and all of them."""
        side, stdout = self.side, self.scratch / "stdout"
        results = Path(side.folder or "", side.results) if side.results else None
        if results:  # an earlier run's file must not pass for this one's
            results.unlink(missing_ok=True)
        self.start_command()
        status = self.wait()
        has_more = self.output.stat().st_size > 0 or self.table.exists()
        parts = (path.read_bytes() for path in (stdout, self.output, self.table) if path.exists())
        self.output.write_bytes(b"\n".join(parts))
        if results and not (status or results.is_file()):
            raise RunError(f"{_name(side, self.what)} wrote no {side.results}.")
        path, found = results or stdout, list[Measurement]()
        try:
            is_table, found = self._read(path) if path.is_file() and path.stat().st_size else (False, [])
            if has_more and not (results or is_table):
                path, found = self.output, self._read(self.output, "log")[1] or found
        except LogscanError as error:
            if not status:
                raise LogscanError(
                    f"the output of {_name(side, self.what)} cannot be read: {error}"
                ) from None
        # A suite that says which of its benchmarks failed is judged on that.
        if status and not (side.plan.model == WHOLE_SUITE and any(is_failure(m.status) for m in found)):
            raise self.failure(_name(side, self.what))
        if not found and side.plan.model == WHOLE_SUITE:
            raise RunError(
                "the benchmark printed no results. Pipe its output to `logscan discover -`, and read one "
                f"with --take LABEL.{self._last_words()}"
            )
        return path, found

    def _read(self, path: Path, kind: Kind | None = None) -> tuple[bool, list[Measurement]]:
        model = self.side.plan.model
        options = InputOptions.of({}, model=None if model == WHOLE_SUITE else model)
        files = list(read_files([path], self.side.patterns, options, kind))
        rows = (row for file in files for row in rows_in(tables_of_file(*file)).to_dicts())
        return any(reading.is_table for _, reading in files), [Measurement.from_row(row) for row in rows]

    def measure(self) -> Replicate:
        found = self.run()[1]
        if self.side.plan.model == WHOLE_SUITE:
            return Replicate(measurements=found)
        return replace(pick(found, self.side, self.what, self.remedy()), pid=self.child.pid)

    def remedy(self) -> str:
        return _REMEDY

    def _lead_with_interpreter(self) -> str:
        """Shell text that makes `python` the side's own. Else PATH would quietly supply another."""
        chosen = shutil.which(self.python)
        if not chosen:
            raise LogscanError(f"cannot run the interpreter {self.python}. Check the path.")
        python, aliases = Path(chosen).absolute(), self.scratch / "bin"
        aliases.mkdir()
        for usual in map(python.with_name, ("python", "python3")):
            if not (usual.exists() and usual.samefile(python)):
                # Not a link, through which a virtual environment's interpreter would lose its packages.
                (aliases / usual.name).write_text(f'#!/bin/sh\nexec {shlex.quote(str(python))} "$@"\n')
                (aliases / usual.name).chmod(0o755)
        return f'PATH={shlex.quote(f"{aliases}:{python.parent}")}:"$PATH";'


def process_of(side: Side) -> object:
    """Equal for two sides only if one process gives the results of both."""
    if not side.plan.command or side.plan.cold or not side.by_wildcard:
        return object()
    return expand(side.plan.command, side.plan.model, side.selection), side.folder, side.python, side.env


def _name(side: Side, what: str) -> str:
    return WHOLE_SUITE if side.plan.model == WHOLE_SUITE else f"the {what} for {side.plan.model}"


def pick(found: Sequence[Measurement], side: Side, what: str = "command", remedy: str = _REMEDY) -> Replicate:
    """The side's own benchmark, from all that a process printed."""
    plan, what = side.plan, _name(side, what)
    # An entry's name need not be the one that its command prints, unless the entry is a wildcard.
    any_name = len({m.model for m in found}) == 1 and not (plan.command and side.by_wildcard)
    ours = [m for m in found if any_name or m.model == plan.model]
    # A labelled number has no model, so its user calls it by its label.
    ours.sort(key=lambda m: m.metric != plan.model)
    replicate = _replicate(_selected(ours, side.selection) if plan.command else ours, plan.metric, what)
    if replicate.value(plan.metric) is None if plan.metric else not replicate.printed:
        words = ((m.model, flat_keys(m.labels)["params"].describe(), m.status or m.metric) for m in found)
        seen = ", ".join(sorted({" ".join(filter(None, some)) for some in words})[:10]) or "nothing"
        raise RunError(
            f"{what} printed no {plan.metric or 'number'} for it; the parsers read: {seen}.{remedy}"
        )
    return replace(replicate, measurements=found)


def _replicate(measurements: list[Measurement], metric: str | None, what: str) -> Replicate:
    repeats = defaultdict(list)
    for m in measurements:
        if m.value is not None:
            repeats[m.metric].append(m)
    judged = metric or next(iter(repeats), "")
    if mixed := _variants(repeats.get(judged, [])):
        raise LogscanError(
            f"{what} printed {judged} for more than one {' and '.join(mixed)}, which cannot be pooled. "
            "Choose one with --where NAME=VALUE."
        )
    printed = {
        metric: median(convert(m.value or 0.0, m.unit, some[0].unit) or 0.0 for m in some)
        for metric, some in repeats.items()
        if not _variants(some)
    }
    statuses = [m.status for m in measurements if m.metric == "accuracy" and m.status]
    speedup = printed.get("speedup")
    compiled_ms = printed.get("latency_ms") if speedup else None
    rounding = min(map(rounding_pct, repeats.get(judged, [])), default=0)
    return Replicate(
        eager_ms=speedup * compiled_ms if speedup and compiled_ms else None,
        compiled_ms=compiled_ms,
        speedup=speedup,
        compile_time_s=printed.get("compile_time_s"),
        accuracy=min(statuses, key=is_passing, default=None),
        printed=printed,
        units={metric: unit for metric in printed if (unit := repeats[metric][0].unit)},
        directions={m.metric: m.direction for m in measurements},
        rounding_pct=rounding,
        warnings=tuple(_coarseness(judged, rounding)),
    )


def _selected(rows: Sequence[Measurement], wanted: Labels) -> list[Measurement]:
    """Of each metric, the rows that agree best with `wanted`. Another value of a param is another case."""
    asked = {plain_name(name): value for name, value in wanted.items()}

    def agrees(name: str, value: str, otherwise: str) -> bool:
        return meets(name, value, asked.get(plain_name(name), otherwise))

    def agreement(m: Measurement) -> tuple[int, int]:
        stated = Labels(m.labels)
        same = sum(agrees(name, value, "") for name, value in stated.items())
        # With nothing asked for, several cases are an error, not a choice.
        return (same, -len(stated)) if same else (0, 0)

    rows = [m for m in rows if all(agrees(n, v, v) for n, v in flat_keys(m.labels)["params"].items())]
    if POSITION in asked:  # the first of several namesakes has no such label
        rows = [m for m in rows if agrees(POSITION, m.labels.get(POSITION, "1"), "") or not asked[POSITION]]
    best: dict[str, tuple[int, int]] = {}
    for m in rows:
        best[m.metric] = max(agreement(m), best.get(m.metric, (0, 0)))
    return [m for m in rows if agreement(m) == best[m.metric]]


def _variants(repeats: Sequence[Measurement]) -> list[str]:
    """The labels in which one metric's values differ, each with what was printed."""
    keys = [m.key_in(Job()) for m in repeats]
    stated = {name: {key.labels.get(name, "none") for key in keys} for name in differing_names(keys)}
    stated["unit"] = {str(key.unit) for key in keys}
    conflicting = dict.fromkeys(name for a, b in combinations(set(keys), 2) for name in a.conflicts(b))
    return [f"{name} ({', '.join(sorted(stated[name])[:5])})" for name in conflicting]


def rounding_pct(m: Measurement) -> float:
    """One step of the last printed digit, in percent of the value. Other whole numbers than times are exact.

    Rounded values agree from process to process, which an interval would take for certainty.
    """
    is_time = m.unit == "x" or dimension_of(m.unit) == dimension_of("s")
    numbers = (text for text in re.findall(r"\d+(?:\.\d+)?", m.text or "") if is_time or "." in text)
    steps = [100 * last_digit(text) / m.value for text in numbers if m.value and float(text) == m.value]
    return min(steps, default=0)


def _coarseness(metric: str, rounding: float) -> Iterator[str]:
    if rounding > DEFAULT_CHANGE_PCT:
        yield f"{metric} is printed in steps of {rounding:.0f}%, which can hide a change. Print more digits."


_PLACEHOLDER = r"(?<!\$)\{(model|params\.[^{}\s]+)\}"
# What decides whether the shell is inside quotes, and the placeholders among it.
_SHELL_TOKEN = re.compile(rf"{_PLACEHOLDER}|\\.|\$\(|[\"'()]", re.DOTALL)


def expand(command: str | list[str], model: str, params: Mapping[str, str]) -> list[str]:
    """The words to run. For the shell, each placeholder becomes a variable that is set from an argument."""
    values: list[str] = []

    def value_of(name: str) -> str:
        value = model if name == "model" else params.get(name.removeprefix("params."), "")
        if (value.startswith("-") and not re.fullmatch(r"-[\d.]+", value)) or "\0" in value:
            raise LogscanError(f"{{{name}}} would be {value!r}, which a command could take for an option.")
        return value

    if not isinstance(command, str):
        return [re.sub(_PLACEHOLDER, lambda found: value_of(found[1]), word) for word in command]
    inside = ["("]  # the open quotes and parentheses

    def replace(found: re.Match[str]) -> str:
        token, quote = found[0], inside[-1]
        if found[1]:
            values.append(value_of(found[1]))
            variable = f"${{logscan_{len(values)}}}"
            return {'"': variable, "'": f"'\"{variable}\"'"}.get(quote, f'"{variable}"')
        if (
            token == quote != "("
            or (quote, token) == ("'", "\\'")
            or (token == ")" and quote == "(" and inside[1:])
        ):
            inside.pop()
        elif (quote == "(" and token in ("'", '"', "(", "$(")) or (quote, token) == ('"', "$("):
            inside.append(token[-1])
        return token

    script = _SHELL_TOKEN.sub(replace, command)
    if not values:
        return ["sh", "-c", command]
    assignments = "".join(f"logscan_{n}=${{{n}}}; " for n in range(1, len(values) + 1))
    return ["sh", "-c", f"{assignments}set --; {script}", "sh", *values]
