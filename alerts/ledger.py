"""What has been reported, and where. The store keeps all of it, and each issue keeps its own alert."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from .findings import Alert, AlertState, overlap

# unsure: it was being sent when the pass was killed, or the webhook did not answer.
Announcement = Literal["unsure", "sent"]

# An issue's hidden data is limited, so it keeps only the worst findings.
_BYTES_OF_OWN, _BYTES_OF_LISTED = 9_000, 12_000


@dataclass
class Ledger:
    alerts: dict[str, Alert] = field(default_factory=dict)  # by key, oldest first
    in_chat: dict[str, Announcement] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        return {"alerts": [alert.to_json() for alert in self.alerts.values()], "in_chat": self.in_chat}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Ledger":
        alerts = map(Alert.from_json, data.get("alerts", ()))
        return cls({alert.key: alert for alert in alerts}, dict(data.get("in_chat", {})))

    def learn(self, issues: Sequence[tuple[Mapping[str, Any], AlertState]]) -> None:
        """Takes in each issue's data and state, which overrule the store's."""
        theirs: list[Alert] = []
        for data, state in issues:
            with suppress(KeyError, TypeError, ValueError):  # edited by hand
                own, listed = Alert.from_json(data["alert"]), list(map(Alert.from_json, data["listed"]))
                # What a person has reopened is theirs to close again.
                reopened = (own.state, state) == ("closed", "open")
                theirs += [replace(own, state="dismissed" if reopened else state), *listed]
        keys = {alert.key for alert in theirs}
        for alert in theirs:
            self._merge(alert, keys)

    def _merge(self, alert: Alert, in_issues: set[str]) -> None:
        if held := self.alerts.get(alert.key) or self._twin_of(alert, in_issues):
            if held.key != alert.key and (told := self.in_chat.pop(self.alerts.pop(held.key).key, None)):
                self.in_chat[alert.key] = told
            alert.findings, alert.rerun = alert.findings | held.findings, alert.rerun or held.rerun
            alert.impact = max(alert.impact, held.impact)
        else:  # the store was lost, and with it the record of chat messages
            self.in_chat[alert.key] = "sent"
        self.alerts[alert.key] = alert

    def _twin_of(self, alert: Alert, in_issues: set[str]) -> Alert | None:
        """The same event under another key, from a pass that could not see the issues."""
        for held in self.alerts.values():
            if "closed" in (held.state, alert.state) or held.key in in_issues:
                continue
            pairs = ((one, held.findings.get(name)) for name, one in alert.findings.items())
            if any(b and a.trouble == b.trouble and overlap(a.possible, b.possible) for a, b in pairs):
                return held
        return None


def issue_data(alert: Alert, listed: Sequence[Alert]) -> dict[str, Any]:
    own, others = alert.to_json(), [one.to_json(most=1) for one in listed]
    own["findings"] = _first(own["findings"], _BYTES_OF_OWN)
    return {"alert": own, "listed": _first(others, _BYTES_OF_LISTED)}


def _first(items: list[Any], room: int) -> list[Any]:
    return [item for item in items if (room := room - len(json.dumps(item)) - 2) >= 0]
