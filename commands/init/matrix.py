"""Expands a matrix into its jobs, and names them as GitHub does.

The rules are those of MatrixBuilder.cs and JobNameBuilder.cs in actions/runner.
"""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

LONGEST_NAME = 100
_MOST_JOBS = 256  # GitHub refuses a larger matrix
_MOST_COMBINATIONS = 100 * _MOST_JOBS  # before `exclude`


@dataclass(frozen=True)
class MatrixJob:
    values: dict[str, Any]  # its `matrix` context
    in_name: dict[str, Any]  # without those that `include` added to an existing job

    def name(self, job_name: str) -> str:
        """GitHub's name for it. A name with an expression gets no values appended."""
        if "${{" in job_name:
            return self.fill(job_name)
        shown = ", ".join(filter(None, (_as_text(value) for _, value in leaves(self.in_name))))
        name = f"{job_name} ({shown})" if shown else job_name
        return name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 3] + "..."

    def fill(self, text: str) -> str:
        """Replaces each `${{ matrix.NAME }}`, and leaves other expressions as they are."""
        values = dict(leaves(self.values))
        return re.sub(
            r"\$\{\{\s*(matrix(?:\.[\w-]+|\[\d+\])+)\s*\}\}",
            lambda found: _as_text(values.get(found[1].lower())),
            text,
        )


def expand(matrix: object) -> list[MatrixJob] | None:
    """No matrix gives one job with no values. None if the matrix is computed when the workflow runs."""
    if not matrix:
        return [MatrixJob({}, {})]
    if not isinstance(matrix, dict) or not all(isinstance(values, list) for values in matrix.values()):
        return None
    axes = {name: values for name, values in matrix.items() if name not in ("include", "exclude")}
    if "${{" in json.dumps(matrix) or math.prod(map(len, axes.values())) > _MOST_COMBINATIONS:
        return None
    combinations = [dict(zip(axes, values, strict=True)) for values in product(*axes.values()) if axes]
    kept = [one for one in combinations if not any(_meets(one, row) for row in matrix.get("exclude", []))]
    extended, added = [dict(one) for one in kept], []
    for row in matrix.get("include", []):
        wanted = {name: value for name, value in row.items() if name in axes}
        extra = {name: value for name, value in row.items() if name not in axes}
        matched = [values for values in extended if _meets(values, wanted)]
        for values in matched:
            values |= extra
        if not matched:
            added.append(MatrixJob(wanted | extra, wanted | extra))
    jobs = [*map(MatrixJob, extended, kept), *added]
    return jobs if 0 < len(jobs) <= _MOST_JOBS else None


def leaves(value: object, path: str = "matrix") -> Iterator[tuple[str, object]]:
    """Each scalar inside the value, with the expression that reads it. Expressions ignore case."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from leaves(item, f"{path}.{str(name).lower()}")
    elif isinstance(value, list):
        for n, item in enumerate(value):
            yield from leaves(item, f"{path}[{n}]")
    else:
        yield path, value


def _meets(values: dict[str, Any], wanted: dict[str, Any]) -> bool:
    held = dict(leaves(values))
    return all(_equal(held.get(path), value) for path, value in leaves(wanted))


def _equal(a: Any, b: Any) -> bool:
    """As `==` in an expression: text in any case, and values of different types as numbers."""
    if isinstance(a, str) and isinstance(b, str):
        return a.lower() == b.lower()
    try:
        return float(a or 0) == float(b or 0)
    except ValueError:
        return False


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.15G}" if isinstance(value, int | float) else str(value or "")
