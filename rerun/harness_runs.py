"""A replicate from PyTorch's own harness: the parent's side of worker/harness.py."""

import json
import re
from dataclasses import asdict, replace
from pathlib import Path

from .command_runs import CommandRun
from .harness import harness_arguments, require_checkout, torchbench_root
from .run_config import Replicate
from .worker_runs import WORKER


class HarnessRun(CommandRun):
    what = "harness"

    def measure(self) -> Replicate:
        replicate = super().measure()
        recorded = self.scratch / "environment.json"
        on_gpu = replicate.printed if self.side.plan.device == "cuda" else {}
        return replace(
            replicate,
            gpu_peak_mem_gb=on_gpu.get("compiled_peak_mem_gb"),
            compression_ratio=on_gpu.get("compression_ratio"),
            environment=json.loads(recorded.read_bytes()) if recorded.exists() else {},
        )

    def profile(self) -> Path:
        """Runs the harness under its own profiler, and returns the trace."""
        self.start_command("--export-profiler-trace", "--profiler-trace-name", str(self.scratch / "trace"))
        if self.wait():
            raise self.failure(f"the harness for {self.side.plan.model}")
        # The harness adds the model's name and its rank.
        return next(self.scratch.glob("trace_*.json"), self.scratch / "trace.json")

    def remedy(self) -> str:
        """The harness prints why a model failed to load, and exits with 0."""
        errors = re.findall(
            r"(?m)^[\w.]*(?:Error|Exception): .{1,300}", self.output.read_text(errors="replace")
        )
        return "".join([" Its last errors:", *(f"\n  {line}" for line in errors[-3:])]) if errors else ""

    def start_command(self, *more: str) -> None:
        plan = self.side.plan
        root = torchbench_root(Path(require_checkout(plan))) if plan.suite == "torchbench" else None
        request = {"plan": asdict(plan), "torchbench": root and str(root)}
        (self.scratch / "request.json").write_text(json.dumps(request))
        self.start_tethered(
            [self.python, str(WORKER), str(self.scratch), *harness_arguments(plan, self.table), *more]
        )
