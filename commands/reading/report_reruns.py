"""Reads what re-runs found, for the report: those of `reproduce`, `bisect` and `watch`."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ...alerts.ledger import STATE_NAME, Ledger
from ...alerts.timelines import series_id
from ...analysis.changepoints.changes import Change
from ...analysis.changepoints.events import Event, ranges_of
from ...analysis.run_order import RunOrder, overlap
from ...core.records import same_commit
from ...reports.html.judged import Judged, read_judged, verdict_fact
from ...reports.view import Cell, Span
from ...store.command_state import load_state
from ...store.folder import Store
from ...store.reruns import load_reruns

log = logging.getLogger(__name__)

Fact = tuple[str, Cell]


class StoredReruns:
    def __init__(self, store: Store, order: RunOrder) -> None:
        self._order = order
        self.by_model: dict[str, list[Judged]] = defaultdict(list)
        for record in load_reruns(store):
            if record.get("job_id") and record.get("ci"):
                try:
                    self.by_model[record["model"]].append(read_judged(record))
                except (KeyError, TypeError):
                    log.warning("the re-run %s is damaged, so it is left out.", record.get("id"))
        self._searches = []
        for path in sorted(store.bisections.glob("*/bisection.json")):
            try:
                self._searches.append(_Search(json.loads(path.read_bytes())))
            except (KeyError, TypeError, ValueError):
                log.warning("%s is damaged, so it is left out.", path)
        alerts = Ledger.from_json(load_state(store, STATE_NAME)).alerts.values()
        self._alerts = [alert for alert in alerts if alert.rerun.get("verdict", "not-run") != "not-run"]

    def of_event(self, event: Event) -> list[Fact]:
        """The newest verdict on its changes, and each culprit."""
        facts = [fact for change in reversed(event.own) for fact in self._of_change(change)]
        verdicts = [fact for fact in facts if fact[0] == "re-run"]
        return [*verdicts[-1:], *dict.fromkeys(fact for fact in facts if fact[0] == "culprit")]

    def _of_change(self, change: Change) -> Iterator[Fact]:
        after = change.runs[1:]
        for alert in self._alerts:
            found, said = alert.findings.get(series_id(change.series)), alert.rerun
            if found and overlap(found.possible, ranges_of(change, self._order)[1]):
                yield verdict_fact(said["verdict"], said.get("reason", ""))
                if "culprit" in said:
                    yield _culprit(said["culprit"], said.get("subject"))
        for one in self.by_model.get(change.model, ()):
            if one.metric == change.metric and any(run.job_id == one.job_id for run in after):
                yield verdict_fact(one.verdict, f"{change.model} {change.metric}: {one.reason}")
        for search in self._searches:
            if search.name == change.series.name and any(search.holds(run.commit) for run in after):
                yield from search.culprits


class _Search:
    """From the JSON that `bisect` leaves in the store."""

    def __init__(self, found: dict[str, Any]) -> None:
        self.name = found["model"], found["metric"]
        subjects = {tried["name"]: tried["subject"] for tried in found["tried"]}
        commits = [step["commit2"] for step in found["result"] if not step["skipped"]]
        self.culprits = [_culprit(commit, subjects.get(commit)) for commit in commits]
        # CI may never have run the culprit, but it ran the search's bad end.
        self._commits = [found["end"], *commits]

    def holds(self, commit: str | None) -> bool:
        return commit is not None and any(same_commit(commit, own) for own in self._commits)


def _culprit(commit: str, subject: str | None) -> Fact:
    return "culprit", Span(f"{commit[:10]} {subject or ''}".strip(), "bad")
