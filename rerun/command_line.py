"""The command to paste to re-run a point. Every output that offers one gets it here."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Literal

from ..analysis.changepoints.changes import Change
from ..analysis.variants import SETTINGS
from ..core.errors import LogscanError
from ..core.labels import Labels
from ..core.records import Job, Measurement, Series
from ..core.selection import Selection
from ..core.series_key import SeriesKey
from ..store.workspace import PathLike, Workspace
from .plans import FIELD_OF_METRIC, Plan, can_plan, make_plan
from .pytorch.catalogue import MODELS
from .settings import as_flags
from .target import CiPoint, Subject, metric_to_run


def rerun_command(
    ws: Workspace,
    key: SeriesKey,
    job: str,
    siblings: Sequence[Series],
    *,
    where: Mapping[str, str] | None = None,
    local_flags: Sequence[str] = (),
    verb: Literal["reproduce", "bisect"] = "reproduce",
) -> str:
    """The command for a job's point of a series. Where nothing can run it, a shell comment says what to add.

    `job` is an id, or the path of a file that is not stored. `siblings` are the model's series, and `where`
    is what they were selected by. A built-in model gets `reproduce` even if `bisect` is asked for, since
    only the user knows how to build torch. `local_flags` name the store and the config, and are only for
    this machine's terminal: elsewhere those paths mean nothing, and may be private.
    """
    if key.summary:
        return "# A summary cannot be re-run. Re-run one of its models."
    plan = _plan(ws, key)
    if plan is None:
        what = f"its {ascii(key.metric)[1:-1]}" if key.model in MODELS else "it"
        return f"# To re-run {what}, set run under [benchmark] in logscan.toml."
    kin = [one for one in siblings if one.key.model == key.model]
    others = [one.key for one in kin if one.key.metric == key.metric and one.key != key]
    # --metric is left out for a speedup, unless the job has another metric that could be re-run.
    has_other_metric = any(one.key.metric in FIELD_OF_METRIC and one.key.metric != "speedup" for one in kin)
    implied = key.metric in ("speedup", "run_status") and not (has_other_metric or plan.command)
    flags = as_flags({"model": key.model, "metric": None if implied else key.metric})
    for name, value in {**(where or {}), **selection_of(key, others)}.items():
        flags += as_flags({"where": f"{name}={value}"})
    if plan.needs_harness:  # its plan says what the harness needs
        flags.append("--plan")
    flags += local_flags
    if any(one.key.repo != key.repo and job in one.points["job_id"] for one in kin):
        job = f"{key.repo or '-'}#{job}"
    # A table's job id may look like a flag.
    words = [*flags, "--", job] if job.startswith("-") else [job, *flags]
    return shlex.join(["logscan", verb if plan.command or plan.factory else "reproduce", *words])


def is_command(text: str) -> bool:
    """Whether `rerun_command` gave a command, not advice."""
    return not text.startswith("#")


def _row(key: SeriesKey) -> Measurement:
    return Measurement(key.model, key.metric, labels=key.labels)


def _plan(ws: Workspace, key: SeriesKey) -> Plan | None:
    row = _row(key)
    point = CiPoint(value=None, status=None, time=None, commit=None, job=Job(), measurement=row)
    if not (can_plan(key.model, ws.config, row)):
        return None
    try:
        return make_plan(
            Subject(key.model, metric_to_run(key.model, key.metric, ws.config), point), ws.config, {}
        )
    except LogscanError:
        return None


def selection_of(key: SeriesKey, others: Sequence[SeriesKey]) -> dict[str, str]:
    """The --where conditions that pick this series out. An empty value means that it lacks that label."""
    own, other_labels = Labels(key.labels), [Labels(other.labels) for other in others]
    chosen = {
        name: value for name, value in own.items() if any(other.get(name) != value for other in other_labels)
    }
    for other in other_labels:
        more = other.keys() - own.keys()
        if more and all(other.get(name, "") == value for name, value in chosen.items()):
            chosen[min(more)] = ""
    return chosen


def commands_for_changes(
    changes: Sequence[Change],
    where: Mapping[str, str] | None,
    store: PathLike | None,
    config: PathLike | None,
    local_flags: Sequence[str],
) -> list[str]:
    """For each change, the command that re-runs the first job after it."""
    ws, commands = Workspace(store, config), []
    history = ws.history()
    for change in changes:
        runnable = can_plan(change.model, ws.config, _row(change.series))
        siblings = history.series(Selection.of(change.model, where=where)) if runnable else []
        # Where one variant replaced another, the change is named after the newest.
        holding = [one.key for one in siblings if change.job_after in one.points["job_id"]]
        alike = (key for key in holding if key.without(SETTINGS) == change.series.without(SETTINGS))
        key = change.series if change.series in holding else next(alike, change.series)
        commands.append(
            rerun_command(ws, key, change.job_after, siblings, where=where, local_flags=local_flags)
        )
    return commands
