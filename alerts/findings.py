"""What went wrong in one series, and the alerts that hold such findings. Both are kept between passes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from ..analysis.changepoints.events import doublings
from ..analysis.gates.judgement import percent_change
from ..analysis.run_order import Range

# The judgement's verdicts that are findings. A series is `missing` once it has gone silent.
FindingVerdict = Literal["regression", "failing", "missing"]
# Stores, open issues and the JSON's `trouble` spell them with these words.
Trouble = Literal["regression", "failure", "silence"]
TROUBLES: dict[FindingVerdict, Trouble] = {
    "regression": "regression",
    "failing": "failure",
    "missing": "silence",
}
_VERDICTS = {trouble: verdict for verdict, trouble in TROUBLES.items()}
# listed: named in another alert's issue, with none of its own. dismissed: a person closed its issue.
AlertState = Literal["open", "closed", "dismissed", "listed"]


@dataclass(frozen=True, slots=True, kw_only=True)
class SeriesFinding:
    series: str  # a Timeline's id
    verdict: FindingVerdict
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
        return doublings(self.before, self.after, of_statuses=self.verdict != "regression")

    @property
    def change_pct(self) -> float | None:
        return percent_change(self.before, self.after) if self.verdict == "regression" else None

    def share_of_step(self, value: float) -> float:
        """0 at the level before, and 1 at the level after."""
        return (value - self.before) / (self.after - self.before or 1)

    def to_json(self) -> list[Any]:
        levels = (float(f"{value:.7g}") for value in (self.before, self.after))
        ranges = *self.likely, *self.possible
        return [self.series, TROUBLES[self.verdict], self.lasting, self.job, *ranges, *levels]

    @classmethod
    def from_json(cls, row: list[Any]) -> "SeriesFinding":
        series, trouble, lasting, job, *numbers = row
        start, end, earliest, latest, before, after = map(float, numbers)
        return cls(
            series=str(series),
            verdict=_VERDICTS[trouble],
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
    rerun: dict[str, str] = field(default_factory=dict)  # its verdict and reason, and any culprit
    is_outage: bool = False  # a silence of all the repository's series at once

    @property
    def is_silence(self) -> bool:
        return all(one.verdict == "missing" for one in self.findings.values())

    def to_json(self, most: int | None = None) -> dict[str, Any]:
        """With the worst `most` findings. The others can be matched again by their range."""
        findings = [one.to_json() for one in self.findings.values()][:most]
        return vars(self) | {"findings": findings, "range": list(self.range), "impact": round(self.impact, 4)}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Alert":
        """Raises KeyError, TypeError or ValueError where someone has edited it."""
        start, end = map(float, data["range"])
        if data["state"] not in get_args(AlertState):
            raise ValueError(data["state"])
        return cls(
            key=str(data["key"]),
            repo=data["repo"] and str(data["repo"]),
            findings={one.series: one for one in map(SeriesFinding.from_json, data["findings"])},
            range=(start, end),
            impact=float(data["impact"]),
            state=data["state"],
            closed_at=float(data["closed_at"]),
            rerun={str(name): str(text) for name, text in dict(data["rerun"]).items()},
            is_outage=bool(data.get("is_outage")),
        )
