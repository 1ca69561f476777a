"""From the options of `reproduce` to the two sides of each model, in their environments."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ..core.errors import LogscanError
from ..rerun.plans import Plan, make_plan
from ..rerun.pytorch.environments.results import Setup
from ..rerun.settings import Settings, as_flags, combine, shown_value
from ..rerun.sides import Replicate, Side, make_side
from ..rerun.suites import SkippedModel
from ..rerun.target import Subject
from ..rerun.trials import BaselineRun
from ..store.reruns import load_reruns
from .workspace import Workspace

if TYPE_CHECKING:
    from .rerun_setup import Installer

_OF_A_COMMAND = {"python", "torch", "folder", "env"}


@dataclass(frozen=True)
class SidePair:
    subject: Subject
    suspect: Side
    baseline: BaselineRun | None
    as_in_ci: Plan  # without the user's settings


@dataclass(frozen=True, kw_only=True)
class RerunRequest:
    ws: Workspace
    target: str | None
    where: Mapping[str, str]
    settings: Settings
    baseline: Settings | str | None
    like_ci: bool
    packages: Sequence[str]
    timeout_s: float | None
    places: Mapping[str, Any]  # the store and the config, as given

    def pairs(self, subjects: Sequence[Subject], several: bool) -> tuple[list[SidePair], list[SkippedModel]]:
        """In a suite, a model that has no plan is skipped."""
        if isinstance(self.baseline, str) and (several or self.like_ci):
            raise LogscanError(
                "a stored re-run is the baseline of one model, and not of --like-ci or a suite."
            )
        pairs, skipped, errors = [], [], []
        for subject in subjects:
            try:
                pairs.append(self._pair(subject, {}, {}))
            except LogscanError as error:
                errors.append(error)
                skipped.append(SkippedModel(subject.model, str(error)))
        if not pairs:
            raise errors[0]
        return pairs, skipped

    def _pair(self, subject: Subject, of_baseline: Settings, of_suspect: Settings) -> SidePair:
        """The last two move each side into its environment."""

        def side(*layers: Settings) -> Side:
            return make_side(subject, self.ws.config, self.settings, *layers, timeout_s=self.timeout_s)

        suspect, other = side(of_suspect), None
        plan = suspect.plan
        if isinstance(self.baseline, str):
            other = _stored_baseline(self.ws, self.baseline, suspect)
        elif self.baseline is not None or self.like_ci:
            differences = self.baseline or {}
            other = BaselineRun(side=side(differences, of_baseline))
            if differences.get("folder") and not (plan.command or plan.factory or plan.harness):
                raise LogscanError(
                    f"{subject.model} is built in, so it is the same in every folder. "
                    "To compare two torch builds, give --baseline python=PATH or torch=VERSION."
                )
            if plan.command and combine(differences).keys() - _OF_A_COMMAND:
                raise LogscanError(
                    "a command's baseline can differ only in python, torch, folder and env.NAME."
                )
        harness = {
            name: value for name, value in combine(self.settings, of_suspect).items() if name == "harness"
        }
        return SidePair(
            subject, suspect, other, make_plan(replace(subject, metric=None), self.ws.config, harness)
        )

    def set_up(
        self,
        pairs: list[SidePair],
        stack: ExitStack,
        *,
        planning: bool,
        yes: bool,
        ask: Callable[[str], bool] | None,
        deadline: float | None,
    ) -> tuple[Setup | None, list[SidePair]]:
        """Makes the environments that are asked for, unless `planning`, and moves the sides into them."""
        differences = combine(self.baseline) if isinstance(self.baseline, dict) else {}
        if not (self.like_ci or self.settings.get("torch") or differences.get("torch")):
            if self.packages:
                raise LogscanError(
                    "--package adds to an environment that logscan makes. Add --torch or --like-ci."
                )
            return None, pairs
        from .rerun_setup import Installer

        installer = Installer(
            sides=[
                side
                for pair in pairs
                for side in (pair.suspect, pair.baseline and pair.baseline.side)
                if side
            ],
            packages=self.packages,
            yes=yes,
            ask=ask,
            stack=stack,
            planning=planning,
            deadline=deadline,
        )
        setup = self._set_up(installer, pairs, differences)
        if planning:
            return setup, pairs
        return setup, [
            self._pair(
                pair.subject,
                installer.settings_for(setup.baseline, pair.baseline.side) if pair.baseline else {},
                installer.settings_for(setup.suspect, pair.suspect),
            )
            for pair in pairs
        ]

    def _set_up(
        self, installer: "Installer", pairs: Sequence[SidePair], differences: dict[str, Any]
    ) -> Setup:
        from .rerun_setup import set_up_like_ci, set_up_named

        suspect = combine(self.settings)
        if not self.like_ci:
            # A baseline that names its own interpreter is run in that, not in the suspect's torch.
            inherited = suspect | ({"torch": None} if "python" in differences else {})
            return set_up_named(
                installer, inherited | differences if isinstance(self.baseline, dict) else None, suspect
            )
        if "python" in differences:
            raise LogscanError(
                "--like-ci makes the baseline's environment. To choose it, give --baseline torch=VERSION."
            )
        points = [pair.subject.point for pair in pairs if pair.subject.point]
        point = max(
            points, key=lambda one: (one.suspicious, bool(one.previous_job), one.badness), default=None
        )
        named = [str(side["torch"]) if "torch" in side else None for side in (differences, suspect)]
        command = shlex.join(self.command(pairs[0].subject, len(pairs) > 1))
        return set_up_like_ci(
            self.ws, installer, point, (named[0], named[1]), pairs[0].suspect.python, command
        )

    def command(self, subject: Subject, several: bool) -> list[str]:
        """The words that run this model again, with no baseline, interpreter or build."""
        of_job = subject.point is not None
        chosen = {"model": subject.model if of_job else None, "metric": subject.metric}
        flags = as_flags(chosen | combine(self.settings) | {"python": None, "torch": None})
        case = subject.point.measurement.params if subject.point and several else {}
        for pair in {**case, **self.where}.items():
            flags += as_flags({"where": "=".join(pair)})
        flags += as_flags(self.places)
        return ["logscan", "reproduce", str(self.target) if of_job else subject.model, *flags]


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
        # What the record does not tell is no difference: a secret, or any variable in an older record.
        env = {
            name: suspect.env[name]
            if name in suspect.env and shown_value(name, suspect.env[name]) == value
            else value
            for name, value in record.get("env", suspect.env).items()
        }
        folder = record.get("folder", suspect.folder)
        side = replace(suspect, plan=Plan(**record["plan"]), python=record["python"], env=env, folder=folder)
        replicates = [Replicate(**replicate) for replicate in record["replicates"]]
    except (KeyError, TypeError, AttributeError):
        raise LogscanError(f"the record of {run_id} is damaged. Run the baseline again.") from None
    if record.get("params", suspect.params) != suspect.params:
        raise LogscanError(
            f"{run_id} ran another case of {model}: {record['params'] or 'one with no params'}."
        )
    if metric and (replicates[0].value(metric) is None or suspect.plan.cold > side.plan.cold):
        raise LogscanError(
            f"{run_id} did not measure {metric}. Run the baseline again with --metric {metric}."
        )
    return BaselineRun(side=side, stored_as=run_id, replicates=replicates)
