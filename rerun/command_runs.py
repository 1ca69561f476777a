"""A replicate from a command whose output the parsers read."""

import re
import shlex
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from statistics import median

from ..core.errors import LogscanError
from ..core.flat_keys import flat_keys
from ..core.labels import Labels
from ..core.metrics import is_passing
from ..core.records import Job, Measurement
from ..core.selection import meets, plain_name
from ..core.series_key import differing_names
from ..core.units import convert
from ..store.ingest.entries import rows_in, tables_of_file
from ..store.ingest.importing import read_files
from ..store.ingest.options import InputOptions
from .processes import Process, RunError
from .sides import Replicate
from .verdicts import DEFAULT_CHANGE_PCT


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
        self.start_tethered(expand(plan.command, plan.model, self.side.selection), prelude)

    def measure(self) -> Replicate:
        plan, table = self.side.plan, self.table
        what = f"the {self.what} for {plan.model}"
        self.start_command()
        if self.wait():
            raise self.failure(what)
        with self.output.open("a+b") as output:
            output.write(b"\n" + (table.read_bytes() if table.exists() else b""))
        options = InputOptions.of({}, model=plan.model)
        files = read_files([self.output], self.side.patterns, options, "log")
        found = [
            Measurement.from_row(row) for file in files for row in rows_in(tables_of_file(*file)).to_dicts()
        ]
        # An entry's name need not be the one that its command prints, unless the entry is a wildcard.
        any_name = len({m.model for m in found}) == 1 and not (plan.command and self.side.by_wildcard)
        ours = [m for m in found if any_name or m.model == plan.model]
        replicate = self._replicate(_selected(ours, self.side.selection) if plan.command else ours, what)
        if replicate.value(plan.metric) is None if plan.metric else not replicate.printed:
            seen = (
                ", ".join(
                    sorted(
                        {
                            " ".join(
                                filter(
                                    None,
                                    [m.model, flat_keys(m.labels)["params"].describe(), m.status or m.metric],
                                )
                            )
                            for m in found
                        }
                    )[:10]
                )
                or "nothing"
            )
            wanted = plan.metric or "number"
            raise RunError(f"{what} printed no {wanted} for it; the parsers read: {seen}.{self.remedy()}")
        return replicate

    def remedy(self) -> str:
        return " Give another --metric, or add a pattern to logscan.toml and try it with `logscan parse -`."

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

    def _replicate(self, measurements: list[Measurement], what: str) -> Replicate:
        repeats = defaultdict(list)
        for m in measurements:
            if m.value is not None:
                repeats[m.metric].append(m)
        judged = self.side.plan.metric or next(iter(repeats), "")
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
        return Replicate(
            eager_ms=speedup * compiled_ms if speedup and compiled_ms else None,
            compiled_ms=compiled_ms,
            speedup=speedup,
            compile_time_s=printed.get("compile_time_s"),
            accuracy=min(statuses, key=is_passing, default=None),
            printed=printed,
            units={metric: unit for metric in printed if (unit := repeats[metric][0].unit)},
            directions={m.metric: m.direction for m in measurements},
            warnings=tuple(_coarseness(repeats.get(judged, [])[:1])),
            pid=self.child.pid,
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


def _coarseness(measurements: Sequence[Measurement]) -> Iterator[str]:
    """Rounded timings agree from process to process, which the interval would take for certainty."""
    for m in measurements:
        if m.unit in ("s", "ms", "us", "ns", "x"):
            numbers = re.findall(r"\d+(?:\.\d+)?", m.text or "")
            digits = [int(text.replace(".", "")) for text in numbers if float(text) == m.value]
            if digits and max(digits) < 100 / DEFAULT_CHANGE_PCT:
                yield (
                    f"{m.metric} is printed in steps of over {DEFAULT_CHANGE_PCT:g}%, and the interval "
                    "does not allow for that rounding. Print more digits."
                )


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
