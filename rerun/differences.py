"""How two runs differ: this machine from CI's, or the baseline from the suspect. No I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from statistics import median_low
from typing import Any

from ..analysis.environment import Difference
from ..core.masking import masked, masked_record
from .plans import Plan
from .settings import SETTINGS, shown_value
from .sides import Replicate, Side
from .target import CiPoint

# Counters that follow the state of the compile cache, not what the compiler made of the model.
_INCIDENTAL_COUNTERS = ("cache", "autotune", "triton_bundler", "async_compile", "bench")


def differences_from_ci(point: CiPoint, as_in_ci: Plan, plan: Plan, local: Replicate) -> list[Difference]:
    """A fact that CI's log does not state counts as a difference, with None on CI's side."""
    job, here = point.job, local.environment
    library = plan.library
    device = job.gpu if as_in_ci.device != "cpu" else None
    same_build = "torch_commit" in here and (job.commit or "").startswith(here["torch_commit"])
    required = {"device": device, "torch": here.get("torch") if same_build else job.packages.get("torch")}
    if library:
        required[library] = job.packages.get(library)
    others = {name: job.packages[name] for name in here if name in job.packages} | {"driver": job.driver}
    facts = required | {name: v for name, v in others.items() if v and name in here and name not in required}
    found = [
        Difference(name, value, here.get(name))
        for name, value in facts.items()
        if value is None or value != here.get(name)
    ]
    return found + [
        replace(d, before=f"{d.before} (assumed)") if as_in_ci.sources.get(d.field) == "assumed" else d
        for d in _differences(_settings(as_in_ci), _settings(plan))
    ]


def differences_between(
    baseline: Side, suspect: Side, before: Sequence[Replicate], after: Sequence[Replicate]
) -> list[Difference]:
    both_ran = bool(before and after)
    counted = both_ran and not (baseline.plan.needs_harness or suspect.plan.needs_harness)
    names = {name for replicate in (*before, *after) for name in replicate.counters if counted}
    telling = sorted(n for n in names if not any(word in n.lower() for word in _INCIDENTAL_COUNTERS))

    def facts(side: Side, replicates: Sequence[Replicate]) -> dict[str, Any]:
        return {
            **_settings(side.plan),
            "interpreter": side.python,
            "folder": side.folder,
            "harness": side.plan.harness,
            "factory": side.plan.factory,
            "command": masked_record(side.plan.command),  # as a stored baseline has it
            **{f"env.{name}": value for name, value in side.env.items()},
            **(replicates[0].environment if both_ran else {}),
            **{f"counter.{n}": median_low(r.counters.get(n, 0) for r in replicates) for n in telling},
        }

    def shown(name: str, value: str | None) -> str | None:
        return value and shown_value(name, value) if name.startswith("env.") else value and masked(value)

    return [
        Difference(d.field, shown(d.field, d.before), shown(d.field, d.after))
        for d in _differences(facts(baseline, before), facts(suspect, after))
    ]


def _settings(plan: Plan) -> dict[str, Any]:
    # `device` is compared by its full name elsewhere, and `rounds` affects only the precision.
    chosen = {
        name: value for name, value in asdict(plan).items() if name in set(SETTINGS) - {"device", "rounds"}
    }
    return chosen | {f"inductor.{name}": value for name, value in plan.inductor.items()}


def _differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[Difference]:
    def text(value: Any) -> str | None:
        return None if value is None else str(value).lower() if isinstance(value, bool) else str(value)

    pairs = ((name, before.get(name), after.get(name)) for name in {**before, **after})
    return [Difference(name, text(old), text(new)) for name, old, new in pairs if old != new]
