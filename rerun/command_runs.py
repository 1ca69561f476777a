"""A replicate from a user's command or PyTorch's harness, whose output the parsers read."""

from collections import defaultdict
from functools import partial
from statistics import median

from ..metrics import is_passing
from ..parsers.logs import parse_log
from ..records import Measurement
from .harness import harness_arguments
from .processes import Process, RunError
from .sides import Replicate


class CommandRun(Process):
    def measure(self) -> Replicate:
        plan, table = self.side.plan, self.scratch / "results.csv"
        command = plan.command or [self.python, *harness_arguments(plan, table)]
        what = f"the {'command' if plan.command else 'harness'} for {plan.model}"
        self.start_tethered(["sh", "-c", command] if isinstance(command, str) else command)
        if self.wait():
            raise self.failure(what)
        with self.output.open("a+b") as output:
            output.write(b"\n" + (table.read_bytes() if table.exists() else b""))
            output.seek(0)
            chunks = iter(partial(output.read, 1 << 20), b"")
            jobs = parse_log(chunks, patterns=self.side.patterns, model=plan.model).jobs
        found = [m for results in jobs for m in results.measurements]
        models = {m.model for m in found}
        replicate = self._replicate([m for m in found if m.model == plan.model or len(models) == 1])
        if replicate.value(plan.metric) is None if plan.metric else not replicate.printed:
            seen = ", ".join(sorted({f"{m.model} {m.status or m.metric}" for m in found})[:10]) or "nothing"
            raise RunError(
                f"{what} printed no {plan.metric or 'number'} for it; the parsers read: {seen}. "
                "Give another --metric, or add a pattern to logscan.toml and try it with `logscan parse -`."
            )
        return replicate

    def _replicate(self, measurements: list[Measurement]) -> Replicate:
        repeats = defaultdict(list)
        for m in measurements:
            if m.value is not None:
                repeats[m.metric].append(m.value)
        printed = {metric: median(values) for metric, values in repeats.items()}
        statuses = [m.status for m in measurements if m.metric == "accuracy" and m.status]
        speedup = printed.get("speedup")
        compiled_ms = printed.get("latency_ms") if speedup else None
        return Replicate(
            eager_ms=speedup * compiled_ms if speedup and compiled_ms else None,
            compiled_ms=compiled_ms,
            speedup=speedup,
            compile_time_s=printed.get("compile_time_s"),
            accuracy=min(statuses, key=is_passing, default=None),
            printed=printed,
            directions={m.metric: m.direction for m in measurements},
            pid=self.child.pid,
        )
