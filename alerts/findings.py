"""What went wrong in one series, and the alerts that hold such findings. Both are kept between passes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

Trouble = Literal["regression", "failure", "silence"]
# Places in the order of commits: after the first, up to and including the second.
Range = tuple[float, float]
# listed: named in another alert's issue, with none of its own. dismissed: a person closed its issue.
AlertState = Literal["open", "closed", "dismissed", "listed"]


def overlap(a: Range, b: Range) -> bool:
    return max(a[0], b[0]) < min(a[1], b[1])


@dataclass(frozen=True, slots=True, kw_only=True)
class SeriesFinding:
    series: str  # a Timeline's id
    trouble: Trouble
    lasting: bool  # a change point; otherwise the gate failed its newest runs
    job: str  # the first bad run; for a silence, the last run
    likely: Range
    possible: Range
    before: float  # for a failure or a silence, the share of runs that passed
    after: float

    def __post_init__(self) -> None:
        # Runs of one commit are placed by their times, which can lie beyond the next commit's place.
        ends = *self.likely, *self.possible
        object.__setattr__(self, "possible", (min(ends), max(ends)))

    @property
    def doublings(self) -> float:
        """Its size, up to 1, so that no one series' percentage outranks many series."""
        if self.trouble != "regression":
            return abs(self.after - self.before)
        ratio = self.after / self.before if self.before else 0
        return min(abs(math.log2(ratio)), 1) if ratio > 0 else 1

    @property
    def change_pct(self) -> float | None:
        if self.trouble != "regression" or not self.before:
            return None
        return 100 * (self.after - self.before) / abs(self.before)

    def share_of_step(self, value: float) -> float:
        """0 at the level before, and 1 at the level after."""
        return (value - self.before) / (self.after - self.before or 1)

    def to_json(self) -> list[Any]:
        levels = (float(f"{value:.7g}") for value in (self.before, self.after))
        return [self.series, self.trouble, self.lasting, self.job, *self.likely, *self.possible, *levels]

    @classmethod
    def from_json(cls, row: list[Any]) -> "SeriesFinding":
        series, trouble, lasting, job, *numbers = row
        start, end, earliest, latest, before, after = map(float, numbers)
        return cls(
            series=str(series),
            trouble=_one_of(trouble, Trouble),
            lasting=bool(lasting),
            job=str(job),
            likely=(start, end),
            possible=(earliest, latest),
            before=before,
            after=after,
        )


@dataclass(kw_only=True)
class Alert:
    """One cause, and so one issue."""

    key: str
    repo: str | None  # of its series
    findings: dict[str, SeriesFinding]  # by series, the worst first
    range: Range
    impact: float  # the most that its findings' sizes have added up to
    state: AlertState = "open"
    closed_at: float = 0.0  # the place of the newest run when logscan closed it
    rerun: dict[str, str] = field(default_factory=dict)  # job, series, verdict and reason
    is_outage: bool = False  # a silence of all the repository's series at once

    @property
    def is_silence(self) -> bool:
        return all(one.trouble == "silence" for one in self.findings.values())

    def to_json(self, most: int | None = None) -> dict[str, Any]:
        """With the worst `most` findings. The others can be matched again by their range."""
        findings = [one.to_json() for one in self.findings.values()][:most]
        return vars(self) | {"findings": findings, "range": list(self.range), "impact": round(self.impact, 4)}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Alert":
        """Raises KeyError, TypeError or ValueError where someone has edited it."""
        start, end = map(float, data["range"])
        return cls(
            key=str(data["key"]),
            repo=data["repo"] and str(data["repo"]),
            findings={one.series: one for one in map(SeriesFinding.from_json, data["findings"])},
            range=(start, end),
            impact=float(data["impact"]),
            state=_one_of(data["state"], AlertState),
            closed_at=float(data["closed_at"]),
            rerun={str(name): str(text) for name, text in dict(data["rerun"]).items()},
            is_outage=bool(data.get("is_outage")),
        )


def _one_of(word: object, choices: Any) -> Any:
    if word not in get_args(choices):
        raise ValueError(word)
    return word
