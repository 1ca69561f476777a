"""Megatron-LM's iteration lines, and those of its forks, such as Megatron-DeepSpeed and GPT-NeoX."""

import re
from functools import lru_cache

from ..format import NUMBER, Line, opening, rule
from .steps import TrainingLoop

# Each field's metric, and the factor into that metric's unit. Forks punctuate the same words differently.
_FIELDS = {
    "elapsed time per iteration ms": ("step_time", 1),
    "elapsed time per iteration s": ("step_time", 1000),
    "throughput per gpu tflop s gpu": ("tflops", 1),
    "tflops": ("tflops", 1),
    "approx flops per gpu": ("tflops", 1e-12),
    "mfu": ("mfu", 1),
    "samples per second": ("samples_per_s", 1),
    "samples sec": ("samples_per_s", 1),
    "tokens per gpu per second tgs": ("tokens_per_s", 1),
    "tokens per gpu tokens s gpu": ("tokens_per_s", 1),
}
_FIELD = re.compile(r"\|([^|:=]++)[:=] *+([^|\s]++)")
_LOSS_FIELD = re.compile(r"(?:.* )?loss")  # "mlm loss", but not "loss scale"
_VALUE = re.compile(rf"({NUMBER})(?:([KMGTP])FLOPS)?")  # some forks add "/average"
_SCALES = {None: 1, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
_ARGUMENTS = {
    "num_layers": "layers",
    "hidden_size": "hidden_size",
    "num_experts": "experts",
    "seq_length": "seq_len",
    "micro_batch_size": "micro_batch_size",
    "tensor_model_parallel_size": "tp",
    "pipeline_model_parallel_size": "pp",
    "context_parallel_size": "cp",
    "expert_model_parallel_size": "ep",
    "world_size": "world_size",
    "fp8": "fp8",
    # GPT-NeoX, and Megatron-LM of 2020
    "model_parallel_size": "tp",
    "pipe_parallel_size": "pp",
    "batch_size": "micro_batch_size",
    "train_batch_size": "global_batch_size",
}
# Older versions lack these arguments, and their series go on after an upgrade.
_UNUSED = {"cp": "1", "ep": "1", "fp8": "False"}


@lru_cache(maxsize=256)
def _in_words(field: str) -> str:
    return " ".join(re.findall("[a-z]+", field.lower()))


class Megatron(TrainingLoop):
    name, version = "megatron", 4
    _in_arguments = False

    @opening(r" *-+ arguments -+", has="- arguments -")
    def arguments(self, line: Line) -> None:
        self.stop_watching()
        self.params, self._in_arguments = {}, True

    @rule(r" *-+ end of arguments -+")
    def end_of_arguments(self, line: Line) -> None:
        self._in_arguments = False
        self.close()

    @rule(
        r".*\[(?:after training is done|exiting program (?:at iteration|after \d)[^\]]*)\] datetime: .*",
        has="] datetime: ",
    )
    def ended(self, line: Line) -> None:
        self._in_arguments = False
        self.done()

    # GPT-NeoX adds where each value came from.
    @rule(r" *(\w+) \.+ (.*?)(?:\.*(?:default|updated))?")
    def argument(self, line: Line, name: str, value: str) -> None:
        param = _ARGUMENTS.get(name)
        if self._in_arguments and param and value not in ("None", _UNUSED.get(param)):
            self.params[param] = value

    # The line is so distinct that any text may precede it, unless that opens a comment or a string.
    @opening(
        rf"[^#\"'`]*?((?:samples/sec: {NUMBER} \| )?\biteration[ =] *(\d+)/ *(\d+) \|"
        r".*elapsed[ _]time[ _]per[ _]iteration(?:.*(?=\|$)|.*))\|?",
        has=["elapsed time per iteration", "elapsed_time_per_iteration"],
    )
    def iteration(self, line: Line, cells: str, number: str, total: str) -> None:
        self._in_arguments, self.last_step = False, int(total)
        fields = {_in_words(name): value for name, value in _FIELD.findall(f"|{cells}")}
        if line.is_cut and "number of nan iterations" not in fields:
            return  # its batch size and loss may be lost
        values = {
            metric: float(found[1]) * (factor * _SCALES[found[2]])
            for name, (metric, factor) in _FIELDS.items()
            if name in fields and (found := _VALUE.match(fields[name]))
        }
        if "step_time" not in values:
            self.cannot_read(line, "it has no time per iteration in ms or s")
            return
        # While the batch size ramps up, each size is a case of its own.
        if size := fields.get("global batch size"):
            self.params["global_batch_size"] = size
        # A NaN loss is left out. Megatron counts it, but Megatron-DeepSpeed only shows it in the norm.
        had_nan = fields.get("number of nan iterations", "0") != "0" or (
            fields.get("grad norm") == "nan" and not any(map(_LOSS_FIELD.fullmatch, fields))
        )
        loss = fields.get("lm loss") or fields.get("loss") or ("nan" if had_nan else "0")
        self.step(line, int(number), values, loss=loss)
