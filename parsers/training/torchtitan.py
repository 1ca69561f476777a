"""torchtitan's step lines. Its validation lines start with "validate", and match no rule."""

import re

from ..format import NUMBER, Line, opening, rule
from .steps import TrainingLoop

_FIELDS = {"memory": "memory", "tps": "tokens_per_s", "wps": "tokens_per_s", "tflops": "tflops", "mfu": "mfu"}
_FIELD = re.compile(rf"\W({'|'.join(_FIELDS)}): *+(\d[\d,]*+(?:\.\d++)?+)")
# Each param, in the words of each version's header.
_SIZES = {
    "local_batch_size": r"local batch size:? (\d+)",
    "global_batch_size": r"global batch size:? (\d+)",
    "seq_len": r"(?:sequence|maximum context) length:? (\d+)",
    "local_tokens": r"(\d+) tokens per DP rank",
    "tokens_per_step": r"(\d+) tokens per train step",
}


class Torchtitan(TrainingLoop):
    name, version = "torchtitan", 4

    @opening(
        r"Building (\S+ \S+) with [\w{].*", has=["ModelArgs(", "Args(_enforced", '"n_layers"', "Config(dim="]
    )
    @opening(r"Model (\S+ \S+) size: [\d,]+ total parameters")
    def building(self, line: Line, model: str) -> None:
        self.close()
        self.model = model
        self.params.pop("parameters", None)

    @opening(r"Model (\S+?)(?:\.Config)? size: ([\d,]+) total parameters")
    def sized_class(self, line: Line, model: str, parameters: str) -> None:
        """From version 0.4 only the class is named, which all sizes of a family share."""
        self.building(line, model)
        self.params["parameters"] = parameters.replace(",", "")

    @opening(r"Building (?:\d-D )?device mesh with (.+)", has="device mesh with")
    def mesh(self, line: Line, described: str) -> None:
        self.close()
        names, sizes = re.findall(r"'(\w+)'", described), re.findall(r"\b\d+\b", described)
        degrees = re.findall(r"(\w+)=(\d+)", described) or zip(names, sizes, strict=False)
        self.params["parallelism"] = ",".join(f"{name}={n}" for name, n in sorted(degrees) if n != "1")

    @opening(
        r"Train(?:er is initialized|ing starts at step \d+,) with (.*total steps:? (\d+)\D.*)",
        has=["Trainer is initialized", "Training starts at step"],
    )
    def sizes(self, line: Line, described: str, steps: str) -> None:
        self.close()
        self.last_step = int(steps)
        for name, regex in _SIZES.items():
            self.params[name] = (found := re.search(regex, described)) and found[1]

    @rule(r".*Training completed\.?", has="Training completed")
    def completed(self, line: Line) -> None:
        self.done()

    @opening(rf"(?:CUDA|XPU|GPU) capacity: (.+?)(?: \(\d+\))? with {NUMBER}GiB memory", has="GiB memory")
    def device(self, line: Line, gpu: str) -> None:
        self.close()
        self.state(gpu=gpu)

    # The end is left out of the group where it shows that the line is whole.
    @opening(
        r"step: *(\d+) +loss: *(\S+) (.*memory: .*ps: (?<=\b[tw]ps: )(?:.*(?=%$|N/A$)|.*))(?:%|N/A)?",
        has=["mfu: ", "%)  tps: "],
    )
    def logged(self, line: Line, number: str, loss: str, fields: str) -> None:
        values = {_FIELDS[name]: float(text.replace(",", "")) for name, text in _FIELD.findall(f" {fields}")}
        self.step(line, int(number), values, loss=loss)
