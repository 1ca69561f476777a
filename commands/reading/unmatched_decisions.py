"""Warns of decisions in logscan.toml that match nothing stored, as a misspelt one would."""

import logging
from collections.abc import Sequence

from ...analysis.gates.judgement import Judgement
from ...core.config import Config
from ...core.records import same_commit
from ...core.summaries import UNASKED
from ...store.history import History

log = logging.getLogger(__name__)


def warn_of_idle_decisions(config: Config, history: History) -> None:
    sections = {"accepted": config.accepted, "excluded": config.excluded, "muted": config.muted}
    if not any(sections.values()) or not (models := history.models()):
        return
    models += (one.name for one in (*UNASKED, *config.summaries))
    job_ids: set[str] = set()
    commits: set[str] = set()
    if config.accepted or config.excluded:
        jobs = history.jobs()
        job_ids, commits = set(jobs["job_id"]), set(jobs["commit"].drop_nulls())
    idle = []
    for section, decisions in sections.items():
        for one in decisions:
            if not any(one.covers(model, one.metric) for model in models):
                idle.append(f"{section} model {one.model}")
            elif one.commit and not any(same_commit(one.commit, held) for held in commits):
                idle.append(f"{section} commit {one.commit}")
            elif one.job and one.job not in job_ids:
                idle.append(f"{section} job {one.job}")
    if idle:
        log.warning("these decisions in %s match nothing in the store: %s.", config.path, "; ".join(idle))


def warn_of_idle_gates(config: Config, checked: Sequence[Judgement], history: History) -> None:
    models = {*history.models(), *(result.model for result in checked)} if config.gates else set()
    models |= {one.name for one in (*UNASKED, *config.summaries)}
    if idle := [rule.model for rule in config.gates if not any(rule.covers(m, rule.metric) for m in models)]:
        log.warning("these [[gates]] in %s match no model: %s.", config.path, ", ".join(idle))
