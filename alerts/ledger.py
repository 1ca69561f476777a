"""What has been reported, and where. The store keeps all of it, and each issue keeps its own alert."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from ..analysis.run_order import overlap
from .findings import Alert, AlertState

STATE_NAME = "watch"  # in the store
# An issue's hidden data is limited, so it keeps only the worst findings.
_BYTES_OF_OWN, _BYTES_OF_LISTED = 9_000, 12_000


@dataclass
class Ledger:
    alerts: dict[str, Alert] = field(default_factory=dict)  # by key, oldest first
    # By key: "sent" once Slack has confirmed the message. Any other word means that it is still due.
    in_chat: dict[str, str] = field(default_factory=dict)
    issue_numbers: dict[str, dict[str, int]] = field(default_factory=dict)  # by repository URL, then by key

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"alerts": [alert.to_json() for alert in self.alerts.values()]}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Ledger":
        alerts = map(Alert.from_json, data.get("alerts", ()))
        return cls(
            alerts={alert.key: alert for alert in alerts},
            in_chat=dict(data.get("in_chat", {})),
            issue_numbers=dict(data.get("issue_numbers", {})),
        )

    def is_due_in_chat(self, key: str) -> bool:
        return self.in_chat.get(key, "sent") != "sent"

    def learn(self, issues: Sequence[tuple[Mapping[str, Any], AlertState]]) -> None:
        """Takes in each issue's data and state, which overrule the store's."""
        theirs: list[tuple[Alert, bool]] = []
        for data, state in issues:
            with suppress(KeyError, TypeError, ValueError):  # edited by hand
                own, listed = Alert.from_json(data["alert"]), list(map(Alert.from_json, data["listed"]))
                # What a person has reopened is theirs to close again.
                reopened = (own.state, state) == ("closed", "open")
                own = replace(own, state="dismissed" if reopened else state)
                chat_due = state == "open" and bool(data.get("chat_due"))
                theirs += [(alert, chat_due) for alert in (own, *listed)]
        keys = {alert.key for alert, _ in theirs}
        for alert, chat_due in theirs:
            self._merge(alert, keys, chat_due)

    def _merge(self, alert: Alert, in_issues: set[str], chat_due: bool) -> None:
        if held := self.alerts.get(alert.key) or self._same_event(alert, in_issues):
            if held.key != alert.key and (told := self.in_chat.pop(self.alerts.pop(held.key).key, None)):
                self.in_chat[alert.key] = told
            alert.findings, alert.rerun = alert.findings | held.findings, alert.rerun or held.rerun
            alert.impact = max(alert.impact, held.impact)
        else:  # the store was lost, so only the issue can tell
            self.in_chat[alert.key] = "due" if chat_due else "sent"
        self.alerts[alert.key] = alert

    def _same_event(self, alert: Alert, in_issues: set[str]) -> Alert | None:
        """The same event under another key, from a pass that could not see the issues."""
        for held in self.alerts.values():
            if "closed" in (held.state, alert.state) or held.key in in_issues:
                continue
            pairs = ((one, held.findings.get(name)) for name, one in alert.findings.items())
            if any(b and a.verdict == b.verdict and overlap(a.possible, b.possible) for a, b in pairs):
                return held
        return None


def issue_data(alert: Alert, listed: Sequence[Alert]) -> dict[str, Any]:
    own, others = alert.to_json(), [one.to_json(most=1) for one in listed]
    own["findings"] = _first(own["findings"], _BYTES_OF_OWN)
    return {"alert": own, "listed": _first(others, _BYTES_OF_LISTED)}


def _first(items: list[Any], room: int) -> list[Any]:
    return [item for item in items if (room := room - len(json.dumps(item)) - 2) >= 0]
