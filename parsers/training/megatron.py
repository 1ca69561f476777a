"""Megatron-LM's iteration lines, and those of Megatron-DeepSpeed."""

import re

from ..format import NUMBER, Line, opening, rule
from .steps import TrainingLoop

# Each field's metric, and the factor into that metric's unit.
_FIELDS = {
    "elapsed time per iteration (ms)": ("step_time", 1),
    "elapsed time per iteration (s)": ("step_time", 1000),
    "throughput per gpu (tflop/s/gpu)": ("tflops", 1),
    "tflops": ("tflops", 1),
    "samples per second": ("samples_per_s", 1),
    "tokens per gpu per second (tgs)": ("tokens_per_s", 1),
    "tokens per gpu (tokens/s/gpu)": ("tokens_per_s", 1),
}
_ARGUMENTS = {
    "num_layers": "layers",
    "hidden_size": "hidden_size",
    "num_experts": "experts",
    "seq_length": "seq_len",
    "micro_batch_size": "micro_batch_size",
    "tensor_model_parallel_size": "tp",
    "pipeline_model_parallel_size": "pp",
    "world_size": "world_size",
}


class Megatron(TrainingLoop):
    name, version = "megatron", 1

    @opening(r" *-+ arguments -+", has="- arguments -")
    def arguments(self, line: Line) -> None:
        self.params = {}

    @rule(r" *-+ end of arguments -+")
    def end_of_arguments(self, line: Line) -> None:
        self.close()

    @rule(r" *(\w+) \.+ (.*)")
    def argument(self, line: Line, name: str, value: str) -> None:
        if name in _ARGUMENTS and value != "None":
            self.params[_ARGUMENTS[name]] = value

    # The fields that are read come before the counts of skipped iterations, so a cut line is not matched.
    @opening(
        r" *iteration +(\d+)/ *\d+ \|(.*elapsed time per iteration.*)\|", has="elapsed time per iteration"
    )
    def iteration(self, line: Line, number: str, cells: str) -> None:
        self.close()
        parts = (cell.rpartition(":") for cell in cells.split("|"))
        fields = {name.strip().lower(): value.strip() for name, _, value in parts}
        if "number of skipped iterations" not in fields and line.is_cut:
            return
        values = {
            metric: factor * float(found[0])  # some forks add "/average"
            for name, (metric, factor) in _FIELDS.items()
            if (found := re.match(NUMBER, fields.get(name, "")))
        }
        # While the batch size ramps up, each size is a case of its own.
        self.params["global_batch_size"] = fields.get("global batch size")
        # Where every loss since the last line was NaN, Megatron prints only their count.
        had_nan = fields.get("number of nan iterations", "0") != "0"
        self.step(line, int(number), values, loss=fields.get("lm loss", "nan" if had_nan else None))
