"""From the options of `reproduce` to a trial of each model."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..core.errors import LogscanError
from ..core.flat_keys import flat_keys
from ..store.reruns import load_reruns
from ..store.workspace import Workspace
from .checkouts import Checkouts, kept_apart
from .git import is_own_commit
from .plans import Plan, make_plan
from .settings import Settings, as_flags, combine, shown_env
from .sides import Replicate, Side, make_side
from .suites import SkippedModel
from .target import Subject
from .trials import BaselineRun, Trial

log = logging.getLogger(__name__)

_COMMAND_SETTINGS = {"python", "torch", "folder", "env"}


@dataclass(frozen=True, kw_only=True)
class RerunRequest:
    ws: Workspace
    target: str | None
    where: Mapping[str, str]
    settings: Settings
    baseline: Settings | str | None
    like_ci: bool
    timeout_s: float | None
    places: Mapping[str, Any]  # the store and the config, as given
    several: bool  # a suite was asked for, even if it has one model
    new_trial: Callable[..., Trial]  # with the options that all models share

    @property
    def baseline_settings(self) -> dict[str, Any]:
        """The settings in which the baseline differs from the suspect."""
        return combine(self.baseline) if isinstance(self.baseline, dict) else {}

    def trials(self, subjects: Sequence[Subject]) -> tuple[list[Trial], list[SkippedModel]]:
        """In a suite, a model that has no plan is skipped."""
        if isinstance(self.baseline, str) and (self.several or self.like_ci):
            raise LogscanError(
                "a stored re-run is the baseline of one model, and not of --like-ci or a suite."
            )
        trials, skipped, errors = [], [], []
        for subject in subjects:
            try:
                trials.append(self.trial(subject, {}, {}))
            except LogscanError as error:
                errors.append(error)
                skipped.append(SkippedModel(subject.model, str(error)))
        if not trials:
            raise errors[0]
        return trials, skipped

    def trial(self, subject: Subject, of_baseline: Settings, of_suspect: Settings) -> Trial:
        """`of_baseline` and `of_suspect` name the environments that logscan made for the sides, if any."""

        def side(*layers: Settings) -> Side:
            return make_side(subject, self.ws, self.settings, *layers, timeout_s=self.timeout_s)

        suspect, baseline = side(of_suspect), None
        plan = suspect.plan
        if isinstance(self.baseline, str):
            baseline = _stored_baseline(self.ws, self.baseline, suspect)
        elif self.baseline is not None or self.like_ci:
            other, suspect = kept_apart(side(self.baseline or {}, of_baseline), suspect)
            baseline = BaselineRun(side=other)
        if self.baseline_settings.get("folder") and not (plan.command or plan.factory or plan.harness):
            raise LogscanError(
                f"{subject.model} is built in, so it is the same in every folder. "
                "To compare two torch builds, give --baseline python=PATH or torch=VERSION."
            )
        if plan.command and self.baseline_settings.keys() - _COMMAND_SETTINGS:
            raise LogscanError("a command's baseline can differ only in python, torch, folder and env.NAME.")
        harness = combine({"harness": of_suspect.get("harness") or self.settings.get("harness")})
        return self.new_trial(
            subject=subject,
            suspect=suspect,
            baseline=baseline,
            as_in_ci=make_plan(replace(subject, metric=None), self.ws.config, harness),
            command=self._command(subject),
        )

    def _command(self, subject: Subject) -> list[str]:
        """The words that run this model again, with no baseline, interpreter or build."""
        of_job = subject.point is not None
        chosen = {"model": subject.model if of_job else None, "metric": subject.metric}
        flags = as_flags(chosen | combine(self.settings) | {"python": None, "torch": None})
        case = flat_keys(subject.point.measurement.labels)["params"] if subject.point and self.several else {}
        for pair in {**case, **self.where}.items():
            flags += as_flags({"where": "=".join(pair)})
        flags += as_flags(self.places)
        return ["logscan", "reproduce", str(self.target) if of_job else subject.model, *flags]


def at_commits(
    ws: Workspace, trial: Trial, good: str | None, bad: str | None, stack: ExitStack, *, planning: bool
) -> Trial:
    """The trial between the named commits, else the job's and the last usual job's if they are here."""
    side, point, named = trial.suspect, trial.point, bool(good or bad)
    old = good or (point.previous_commit if point else None)
    new = bad or (point.commit if point else None) or ("HEAD" if good else None)
    if not (old and new and side.folder and (side.plan.command or side.plan.factory)):
        if named:
            raise LogscanError("comparing commits needs --good, and a benchmark of your own: see --run.")
        return trial
    unnamed = [commit for commit, given in ((old, good), (new, bad)) if not given and commit != "HEAD"]
    if foreign := [commit for commit in unnamed if not is_own_commit(Path(side.folder), commit)]:
        problem = (
            f"{foreign[0][:10]} is on none of the branches here. Fetch it, or name it with --good or --bad."
        )
        if named:
            raise LogscanError(problem)
        log.info("No commits are compared: %s", problem)
        return trial
    checkouts = Checkouts.between(ws.store, ws.config.benchmark, side, old, new)
    before, after = checkouts.ends
    note = f"Runs {after.label} against {before.label} in turns, each in a checkout of its own."
    sides = [replace(side, plan=replace(side.plan, notes=(*side.plan.notes, note)))] * 2
    if not planning:
        stack.enter_context(closing(checkouts))
        sides = [checkouts.prepare(end, one) for end, one in zip(checkouts.ends, sides, strict=True)]
    return replace(trial, baseline=BaselineRun(side=sides[0], commit=before.name), suspect=sides[1])


def _stored_baseline(ws: Workspace, run_id: str, suspect: Side) -> BaselineRun:
    records = {record["id"]: record for record in load_reruns(ws.store) if record.get("replicates")}
    model, metric = suspect.plan.model, suspect.plan.metric
    usable = [name for name, record in records.items() if record["model"] == model]
    if run_id not in usable:
        held = (
            f"The newest of {model}: {', '.join(usable[-5:])}" if usable else "Run it once without --baseline"
        )
        raise LogscanError(f"the store has no re-run {run_id} of {model}. {held}.")
    record = records[run_id]
    try:
        # A secret is stored hidden, and is taken to be unchanged.
        env = {
            name: suspect.env[name] if shown_env(suspect.env).get(name) == value else value
            for name, value in record["env"].items()
        }
        plan, params = Plan(**record["plan"]), record["params"]
        side = replace(suspect, plan=plan, python=record["python"], env=env, folder=record["folder"])
        replicates = [Replicate(**replicate) for replicate in record["replicates"]]
    except (KeyError, TypeError, AttributeError):
        raise LogscanError(f"the record of {run_id} is damaged. Run the baseline again.") from None
    if params != suspect.params:
        raise LogscanError(f"{run_id} ran another case of {model}: {params or 'one with no params'}.")
    if metric and (replicates[0].value(metric) is None or suspect.plan.cold > side.plan.cold):
        raise LogscanError(
            f"{run_id} did not measure {metric}. Run the baseline again with --metric {metric}."
        )
    return BaselineRun(side=side, stored_as=run_id, replicates=replicates)
