"""`--profile`: one more process a side under torch's profiler, and the kernels in which the sides differ."""

import gzip
import json
from collections.abc import Mapping
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, field, replace

from ..core.errors import LogscanError
from .harness_runs import HarnessRun
from .plans import Plan
from .processes import RunError
from .run_config import Side
from .traces import Event, Usage, kernels_per_step, side_by_side
from .worker_runs import WorkerRun

STEPS = 10
_UNUSED = Usage(0.0, 0.0)


@dataclass(frozen=True, kw_only=True)
class Kernel:
    """Calls and time in one step. The baseline's are None where no baseline was profiled."""

    name: str
    calls: float
    ms: float
    baseline_calls: float | None = None
    baseline_ms: float | None = None

    @property
    def count_differs(self) -> bool:
        return self.baseline_calls not in (None, self.calls)


@dataclass(frozen=True, kw_only=True)
class Profile:
    device: str  # on the CPU, the kernels are operators
    step: str  # compiled or eager
    kernels: list[Kernel]  # those whose call counts differ, then the rest; each by its change in time
    trace: str | None = None  # the file, once it is stored
    trace_gzip: bytes = field(repr=False)


def check_profilable(plan: Plan) -> None:
    if plan.command:
        raise LogscanError(
            f"--profile needs a built-in model, a factory or --harness, and {plan.model} is a command. "
            "Drop --profile, or run a profiler inside the command."
        )


def profile_sides(suspect: Side, baseline: Side | None, executor: Executor | None = None) -> Profile:
    """Raises RunError where a process fails."""
    sides = {"baseline": baseline, "suspect": suspect} if baseline else {"local": suspect}
    traces = executor.submit(_record, sides).result() if executor else _record(sides)
    usage = [
        kernels_per_step(traces[name], _mark(side.plan), side.plan.device == "cuda")
        for name, side in sides.items()
    ]
    if not all(usage):
        hint = " On a GPU it needs CUPTI, which some containers do not allow." * (
            suspect.plan.device == "cuda"
        )
        raise RunError(f"torch's profiler saw no kernel of {suspect.plan.model}.{hint}")
    return Profile(
        device=str(suspect.plan.device),
        step="eager" if _is_eager(suspect.plan) else "compiled",
        kernels=compare_kernels(usage[0] if baseline else None, usage[-1]),
        trace_gzip=gzip.compress(json.dumps({"traceEvents": side_by_side(traces)}).encode(), 3),
    )


def compare_kernels(before: Mapping[str, Usage] | None, after: Mapping[str, Usage]) -> list[Kernel]:
    """Call counts lead: they are exact, where one process's times are noisy."""
    kernels = []
    for name in {**(before or {}), **after}:
        calls, ms = after.get(name, _UNUSED)
        old_calls, old_ms = (None, None) if before is None else before.get(name, _UNUSED)
        kernels.append(Kernel(name=name, calls=calls, ms=ms, baseline_calls=old_calls, baseline_ms=old_ms))
    return sorted(kernels, key=lambda k: (not k.count_differs, -abs(k.ms - (k.baseline_ms or 0))))


def _is_eager(plan: Plan) -> bool:
    return plan.backend == "none" or plan.metric == "eager_latency_ms"


def _mark(plan: Plan) -> str:
    """The name of the trace's spans that are steps. The harness has its own two."""
    return ("expected" if _is_eager(plan) else "actual") if plan.needs_harness else "step"


def _record(sides: Mapping[str, Side]) -> dict[str, list[Event]]:
    return {name: _trace_of(side) for name, side in sides.items()}


def _trace_of(side: Side) -> list[Event]:
    plan = side.plan
    # The profiler sees Inductor's C++ kernels only if they are compiled to announce themselves.
    announce = (
        {"cpp.enable_kernel_profile": True} if (plan.device, plan.backend) == ("cpu", "inductor") else {}
    )
    timed = replace(plan, metric="latency_ms", rounds=STEPS, inductor={**announce, **plan.inductor})
    with closing((HarnessRun if plan.needs_harness else WorkerRun)(replace(side, plan=timed))) as run:
        trace = run.profile() if isinstance(run, HarnessRun) else run.profile(_mark(plan), _is_eager(plan))
        try:
            events: list[Event] = json.loads(trace.read_text(errors="replace"), strict=False)["traceEvents"]
        except (OSError, ValueError, KeyError):
            raise RunError(f"the profiled run of {plan.model} left no trace that can be read.") from None
    return events
