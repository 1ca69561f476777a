"""`--profile`: one more process a side under torch's profiler, and the kernels in which the sides differ."""

import gzip
import json
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

from ...core.errors import LogscanError
from ..plans import Plan
from ..processes import RunError
from ..sides import Side
from .harness_runs import HarnessRun
from .worker_runs import WorkerRun

Event = dict[str, Any]

_ON_GPU = ("kernel", "gpu_memcpy", "gpu_memset")
_LAUNCHES = ("cuda_runtime", "cuda_driver", "runtime")
_GAP_US = 0.002  # Perfetto rounds to nanoseconds
# Inductor numbers its kernels and hashes its graphs, so one more kernel would rename all that follow.
_SERIALS = (
    (re.compile(r"^(?:graph_\d+_)?((?:triton|cpp)_.*?)_\d+$"), r"\1"),
    (re.compile(r"^(## Call CompiledFxGraph) .*"), r"\1"),
    (re.compile(r"^(Memset) \(.*"), r"\1"),  # "(Device)" in one process is "(Unknown)" in the next
    (re.compile(r"^(Torch-Compiled Region): .*"), r"\1"),
)


class Usage(NamedTuple):
    """In one step, on average."""

    calls: float
    ms: float


def kernels_per_step(events: Sequence[Event], mark: str, gpu: bool) -> dict[str, Usage]:
    """In the spans named `mark`: GPU kernels, or CPU operators less the time of those that they call."""
    spans = [event for event in events if event.get("ph") == "X"]
    steps = sorted(
        (e["ts"], e["ts"] + e["dur"]) for e in _of_kind(spans, "user_annotation") if e["name"] == mark
    )

    def in_a_step(event: Event) -> bool:
        at = bisect_right(steps, event["ts"], key=lambda step: step[0])
        return at > 0 and event["ts"] <= steps[at - 1][1]

    if gpu:
        # The GPU has its own clock, so a kernel belongs to the step that launched it.
        launched = {_correlation(e) for e in _of_kind(spans, *_LAUNCHES) if in_a_step(e)} - {None}
        timed = [(e["name"], e["dur"]) for e in _of_kind(spans, *_ON_GPU) if _correlation(e) in launched]
    else:
        timed = list(_self_times([e for e in _of_kind(spans, "cpu_op") if in_a_step(e)]))
    durations = defaultdict(list)
    for name, microseconds in timed:
        durations[_without_serial(name)].append(microseconds)
    return {
        name: Usage(len(some) / len(steps), sum(some) / 1000 / len(steps)) for name, some in durations.items()
    }


def _of_kind(events: Sequence[Event], *kinds: str) -> list[Event]:
    return [event for event in events if event.get("cat", "").lower() in kinds]


def _correlation(event: Event) -> int | None:
    found: int | None = event.get("args", {}).get("correlation")
    return found


def _self_times(events: Sequence[Event]) -> Iterator[tuple[str, float]]:
    ordered = sorted(events, key=lambda e: (str(e["tid"]), e["ts"], -e["dur"]))
    own = [event["dur"] for event in ordered]
    callers: list[int] = []
    for n, event in enumerate(ordered):
        while callers and not _encloses(ordered[callers[-1]], event):
            callers.pop()
        if callers:
            own[callers[-1]] -= event["dur"]
        callers.append(n)
    return ((event["name"], max(time, 0)) for event, time in zip(ordered, own, strict=True))


def _encloses(outer: Event, inner: Event) -> bool:
    # By its middle, since rounding can put an end or a start on the wrong side.
    return bool(outer["tid"] == inner["tid"] and inner["ts"] + inner["dur"] / 2 < outer["ts"] + outer["dur"])


def _without_serial(name: str) -> str:
    for pattern, kept in _SERIALS:
        name = pattern.sub(kept, name)
    return name


def side_by_side(traces: Mapping[str, Sequence[Event]]) -> list[Event]:
    """One trace in which each starts at time 0, and its processes are named after its key."""
    merged: list[Event] = []
    pids: dict[tuple[str, Any], int] = {}
    flows: dict[tuple[str, Any], int] = {}
    for side, events in traces.items():
        timed = [e for e in events if e.get("ph") != "M" and isinstance(e.get("pid"), int) and e["pid"] >= 0]
        start = min((e["ts"] for e in timed), default=0)
        on_gpu = {e["pid"] for e in _of_kind(timed, *_ON_GPU)}
        for pid in dict.fromkeys(e["pid"] for e in timed):
            pids[side, pid] = len(pids) + 1
            name = f"{side} {'GPU' if pid in on_gpu else 'CPU'}"
            merged.append({"ph": "M", "name": "process_name", "pid": pids[side, pid], "args": {"name": name}})
        for event in (*(e for e in events if e.get("name") == "thread_name"), *timed):
            if (side, event["pid"]) in pids:
                moved = {
                    **event,
                    "pid": pids[side, event["pid"]],
                    "ts": round(max(event["ts"] - start, 0), 3),
                }
                if "id" in event:  # an arrow from a launch to its kernel
                    moved["id"] = flows.setdefault((side, event["id"]), len(flows) + 1)
                merged.append(moved)
    _end_overlaps(_of_kind(merged, *_ON_GPU))
    return merged


def _end_overlaps(kernels: Sequence[Event]) -> None:
    """A kernel often ends a few nanoseconds after the next one starts, and Perfetto would drop that one."""
    ordered = sorted(kernels, key=lambda e: (e["pid"], str(e["tid"]), e["ts"]))
    for first, second in pairwise(ordered):
        room = round(second["ts"] - first["ts"] - _GAP_US, 3)
        if (first["pid"], first["tid"]) == (second["pid"], second["tid"]) and first["dur"] > room:
            first["args"] = {**first.get("args", {}), "whole duration (us)": first["dur"]}
            first["dur"] = max(room, 0)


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
    """Changed call counts come first, since they are exact and one process's times are noisy."""
    kernels = []
    for name in {**(before or {}), **after}:
        calls, ms = after.get(name, _UNUSED)
        old_calls, old_ms = (None, None) if before is None else before.get(name, _UNUSED)
        kernels.append(Kernel(name=name, calls=calls, ms=ms, baseline_calls=old_calls, baseline_ms=old_ms))
    return sorted(kernels, key=lambda k: (not k.count_differs, -abs(k.ms - (k.baseline_ms or 0))))


def _is_eager(plan: Plan) -> bool:
    return plan.backend == "none" or plan.metric == "eager_latency_ms"


def _mark(plan: Plan) -> str:
    """The name of the spans that mark a step in the trace."""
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
