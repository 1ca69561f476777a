"""A replicate from PyTorch's own harness: the parent's side of worker/harness.py."""

import json
import re
from dataclasses import asdict, replace
from pathlib import Path

from ...core.errors import LogscanError
from ..command_runs import CommandRun
from ..plans import Plan
from ..sides import Replicate
from .harness import SMOKE_BATCH_FILE, SPECIAL_BACKENDS, torchbench_root
from .worker_runs import WORKER

_DYNAMIC_FLAGS = {"all": ["--dynamic-shapes"], "batch": ["--dynamic-shapes", "--dynamic-batch-only"]}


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


def require_checkout(plan: Plan) -> str:
    if plan.harness is None:
        needs = "".join(f"\n  - {need}" for need in plan.needs)
        raise LogscanError(
            f"{plan.model} has no built-in definition, so PyTorch's harness runs it. That needs:{needs}\n"
            "--like-ci and --torch get the packages and checkouts for you. "
            "Or define the model in logscan.toml, with a factory or a command."
        )
    return plan.harness


def harness_arguments(plan: Plan, output: Path) -> list[str]:
    special = SPECIAL_BACKENDS.get(plan.backend or "")
    batch_file = Path(require_checkout(plan)).with_name(SMOKE_BATCH_FILE)
    return [
        str(plan.harness),
        "--accuracy" if plan.metric == "accuracy" else "--performance",
        "--training" if plan.mode == "train" else "--inference",
        f"--{plan.dtype}",
        *([special] if special else ["--backend", str(plan.backend)]),
        *("--device", str(plan.device), "--only", plan.model, "--repeat", str(plan.rounds)),
        *(["--batch-size", str(plan.batch_size)] if plan.batch_size else []),
        *(["--batch-size-file", str(batch_file)] if plan.harness_batch_file else []),
        *([] if plan.cudagraphs else ["--disable-cudagraphs"]),
        *_DYNAMIC_FLAGS.get(plan.dynamic or "", []),
        *(f"--inductor-config={name}={value}" for name, value in plan.inductor.items()),
        *plan.harness_switches,
        *("--timing", "--output", str(output)),
    ]
