"""Where the runs that `check` judges stand in the history: their time, their base commit and their branch."""

import logging
from collections.abc import Mapping, Sequence
from datetime import datetime

import polars as pl

from ...analysis.environment import machines_of
from ...analysis.gates.prior_runs import BaselineChoice
from ...core.errors import LogscanError
from ...core.git import base_of_trial_merge
from ...core.records import JobResults, same_commit
from ...core.selection import Selection
from ...scrapers.this_job import base_of_job
from ...store.commit_order import commit_places
from ...store.history import History
from ...store.workspace import Workspace

log = logging.getLogger(__name__)

_SHORTEST_HASH = 4


def choose_baseline(
    ws: Workspace,
    history: History,
    runs: Sequence[JobResults],
    selection: Selection,
    *,
    newest: bool,
    local: bool,
    base: str | None,
) -> BaselineChoice:
    """`newest` says that the runs follow all stored ones; `local`, that they are files from this CI job."""
    job, jobs = runs[0].job, history.jobs()
    of_event = base_of_job()[0] if local else None
    starts = (run.job.run_time or run.rows.select(pl.min("time")).item() or run.job.time for run in runs)
    places = dict(history.commits["commit", "place"].iter_rows())
    commit = base or (of_event and (base_of_trial_merge() or of_event))
    choice = BaselineChoice(
        places=places,
        start=None if newest else min(filter(None, starts), default=None),
        base=_place_of(commit, places, jobs, ws, given=bool(base)) if commit else None,
        branches={} if selection.branch else history.branches.names,
        target=ws.checkout.target,
        several_machines=bool(machines_of(jobs)),
        same_name=jobs.filter(pl.col("name") == job.name)["job_id"].to_list() if job.name else (),
    )
    others = {name for names in choice.branches.values() for name in names}
    if choice.target and others and choice.target not in others:
        log.warning("the target branch %s has no runs, so the baseline is %s.", choice.target, min(others))
    return choice


def _place_of(
    commit: str, places: Mapping[str, datetime | None], jobs: pl.DataFrame, ws: Workspace, given: bool
) -> datetime | None:
    """If the base commit has no stored run, the local clone says where it falls among those that do."""
    if given and (len(commit) < _SHORTEST_HASH or commit.lower().strip("0123456789abcdef")):
        raise LogscanError(f"--base takes a commit's hash, not {commit}. `git rev-parse` gives it.")
    stored = sorted((name for name in places if same_commit(name, commit)), key=len)
    if not all(same_commit(name, stored[-1]) for name in stored):
        raise LogscanError(f"--base {commit} begins several commits. Give more of it.")
    place = places[stored[-1]] if stored else None
    if not stored:
        asked = pl.concat([jobs, pl.DataFrame({"commit": [commit]})], how="diagonal")
        found = commit_places(asked, ws.checkout.folder)
        place = next(iter(found.filter(pl.col("commit") == commit)["place"]), None)
    if place is None:
        log.warning(
            "the base commit %s has no dated run in the store and is in no local clone, so the baseline goes "
            "up to the newest run.",
            commit[:10],
        )
    return place
