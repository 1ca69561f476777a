"""What a team has said `check` should fail on: flags and [[gates]]."""

from collections.abc import Sequence
from typing import NamedTuple

from ...core.config import GateRule
from ...core.errors import LogscanError
from .judgement import Judgement, revised


class Policy(NamedTuple):
    min_change: float | None = None  # in percent
    max_change: float | None = None
    strict: bool = False
    missing: str = "fail"

    @classmethod
    def of(cls, rules: Sequence[GateRule], model: str, metric: str) -> "Policy":
        """For each setting, the last rule that covers the series and gives one."""
        stated = {
            name: value
            for rule in rules
            if rule.covers(model, metric)
            for name in cls._fields
            if (value := getattr(rule, name)) is not None
        }
        policy = cls(**stated)
        if policy.max_change is not None and policy.max_change < (policy.min_change or 0):
            raise LogscanError(
                f"for {model} {metric}, the max change of {policy.max_change:g}% is under the min change of "
                f"{policy.min_change:g}%. See --min-change, --max-change and [[gates]] in logscan.toml."
            )
        return policy

    def within_sizes(self, result: Judgement) -> Judgement:
        if (
            not (result.direction and result.baseline)
            or result.change_pct is None
            or result.verdict == "switched"
            or (self.min_change is None and self.max_change is None)
        ):
            return result
        sign, least, most = -1 if result.direction == "higher" else 1, self.min_change or 0, self.max_change
        # Rounding keeps 110 against 100 from being over 10%.
        worse_pct = round(sign * result.change_pct, 9)

        def bounded(pct: float | None) -> float | None:
            return most if pct is None else max(pct if most is None else min(pct, most), least)

        scale = sign * abs(result.baseline) / 100
        limit_pct = bounded(None if result.limit is None else (result.limit - result.baseline) / scale)
        result = revised(
            result,
            limit=None if limit_pct is None else result.baseline + scale * limit_pct,
            detectable_pct=bounded(result.detectable_pct),
        )
        if most is not None and worse_pct > most and result.verdict not in ("regression", "failing"):
            return revised(
                result, verdict="regression", reason=None, note=f"over the max change of {most:g}%"
            )
        if 0 < worse_pct < least and result.verdict in ("regression", "suspect"):
            return revised(
                result, verdict="pass", note=f"beyond the noise, but under the min change of {least:g}%"
            )
        return result
