"""lm-evaluation-harness: its table of scores and its JSON, each score beside its standard error."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from ...core.labels import Labels
from ...core.metrics import Direction
from ...core.records import Measurement
from ...core.resolution import last_digit
from ..drawn_tables import DrawnTable, amount_in
from ..format import Format, Line, document, opening, rule
from ..scan import Fields

_ARROWS: dict[str, Direction] = {"↑": "higher", "↓": "lower"}
# The model's arguments are printed as key=value, and lately as a dict.
_ARGUMENT = re.compile(r"(\w++)(?:=|': )'?([^,'{}]++)")


class LmEval(Format):
    may_omit = "backend limit n_shot group"
    name, version = "lm-eval", 1

    def start(self) -> None:
        self.announced: dict[str, Any] = {}  # by the line before the next table
        self.run: dict[str, Any] = {}
        self.table = DrawnTable()
        self.group = ""
        self.repeated: set[object] = set()  # a table of groups repeats rows of the tasks' table
        self.rows: list[Measurement] = []

    @opening(
        r"([\w-]+) \((.*?)\), (?:gen_kwargs: \((.*)\), )?limit: (\S+), .*num_fewshot: .*",
        has=", num_fewshot: ",
    )
    def announce(self, line: Line, backend: str, arguments: str, generation: str | None, limit: str) -> None:
        self.announced = _described(backend, arguments, limit, generation)

    @opening(r" *\| *(Tasks?|Groups) *\| *Version *\|.*\| *Stderr *\|", has="Stderr")
    def header(self, line: Line, kind: str) -> None:
        self.closed()
        if kind != "Groups" or self.announced:
            self.run, self.announced, self.repeated = self.announced, {}, set()
        self.table, self.group = DrawnTable(), ""
        self.table.row(line.text)

    @rule(r" *\|.*\|")
    def row(self, line: Line) -> None:
        pairs = self.table.row(line.text) or []
        cells = dict(pairs)
        if "Stderr" not in cells or not pairs[0][1]:
            return
        task = pairs[0][1].removeprefix("- ")
        if task == pairs[0][1]:
            self.group = task
        params = _params(task, self.group, cells.get("Filter"), cells.get("n-shot"))
        name = task, self.group, cells.get("Filter"), cells["Metric"]
        if pairs[0][0] == "Groups" and name in self.repeated:
            return
        self.repeated.add(name)
        direction = next((_ARROWS[cell] for _, cell in pairs if cell in _ARROWS), None)
        described = self._describe(self.run, params)
        for column, metric in (("Value", cells["Metric"]), ("Stderr", cells["Metric"] + "_stderr")):
            if amount := amount_in(cells[column]):
                described["resolution"] = last_digit(amount[0])
                self._score(line, metric, float(amount[0]), direction, described)

    def closed(self) -> None:
        self.keep_apart(self.rows)
        self.rows = []

    @document("results", "versions", has=('_stderr"', "_stderr,"))
    @document("higher_is_better", "results")
    def saved(self, line: Line, record: dict[str, Any]) -> None:
        self.closed()
        config = record.get("config") or {}
        run = _described(config.get("model"), str(config.get("model_args")), config.get("limit"), None)
        run |= {"model": run["model"] or record.get("model_name"), "form": "json"}
        members = (record.get("group_subtasks") or {}).items()
        parents = {task: group for group, tasks in members for task in tasks}
        for key, scores in record["results"].items():
            at, top = self.line_of(key), key
            for _ in parents:
                top = parents.get(top, top)
            task, group = (_alias(record["results"], one) for one in (key, top))
            shots = record["n-shot"].get(key) if "n-shot" in record else None
            better = (record.get("higher_is_better") or {}).get(key) or {}
            for name, value in scores.items():
                metric, _, chosen = name.partition(",")
                # Without a filter in its name, a whole number is a count of samples.
                if type(value) is float or (type(value) is int and chosen):
                    direction = _ARROWS.get({True: "↑", False: "↓", None: ""}[better.get(metric)])
                    described = self._describe(run, _params(task, group, chosen, shots))
                    self._score(at, metric, value, direction, described)
        self.closed()
        if isinstance(date := record.get("date"), int | float):
            self.state(time=datetime.fromtimestamp(date, UTC))

    def _describe(self, run: Fields, params: Mapping[str, object]) -> Fields:
        fields = run.copy()
        model = fields.pop("model", None) or self.scan.model or self.name
        return {"model": model, "unit": "score", "described_as": self.description_of(params, fields)}

    def _score(self, line: Line, metric: str, value: float, better: Direction | None, fields: Fields) -> None:
        if metric.partition("_stderr")[0] == "accuracy":  # logscan's `accuracy` is a status
            metric = metric.replace("accuracy", "acc", 1)
        better = None if metric.endswith("_stderr") else better
        self.rows.append(self.add(line, metric=metric, result=value, direction=better, **fields))


def _described(backend: str | None, arguments: str, limit: object, generation: str | None) -> dict[str, Any]:
    stated = dict(_ARGUMENT.findall(arguments))
    model = stated.pop("pretrained", None) or stated.pop("model", None)
    details = {name: value for name, value in stated.items() if not re.search("url|port|key|token$", name)}
    return {
        "model": model,
        "backend": backend,
        "limit": None if str(limit) == "None" else f"{float(str(limit)):g}",
        "details": Labels(details | {"generation": generation}).describe() or None,
        "may_omit": "n_shot group" if backend else None,
    }


def _params(task: str, group: str, chosen: str | None, shots: object) -> dict[str, object]:
    """Subtasks of two groups can share a short name, such as "other"."""
    return {
        "task": task,
        "group": None if group == task else group,
        "filter": None if chosen == "none" else chosen,
        "n_shot": shots if str(shots).isdigit() else None,
    }


def _alias(results: Mapping[str, Any], task: str) -> str:
    """A task's name in the table."""
    return str(results.get(task, {}).get("alias", task)).strip().removeprefix("- ")
