"""torchtitan's step lines. Its validation lines start with "validate", and match no rule."""

import re

from ..format import NUMBER, Line, opening
from .steps import TrainingLoop

_FIELDS = {"memory": "memory", "tps": "tokens_per_s", "wps": "tokens_per_s", "tflops": "tflops", "mfu": "mfu"}
_FIELD = re.compile(rf"\b({'|'.join(_FIELDS)}): *(\d[\d,]*(?:\.\d+)?)")


class Torchtitan(TrainingLoop):
    name, version = "torchtitan", 1

    @opening(
        r"Building (\S+ \S+) with [\w{].*", has=["ModelArgs(", "Args(_enforced", '"n_layers"', "Config(dim="]
    )
    def building(self, line: Line, model: str) -> None:
        self.model = model

    @opening(r"Building (?:\d-D )?device mesh with (.+)", has="device mesh with")
    def mesh(self, line: Line, described: str) -> None:
        names, sizes = re.findall(r"'(\w+)'", described), re.findall(r"\b\d+\b", described)
        degrees = re.findall(r"(\w+)=(\d+)", described) or zip(names, sizes, strict=False)
        self.params["parallelism"] = ",".join(f"{name}={n}" for name, n in sorted(degrees) if n != "1")

    @opening(r"Train.* with local batch size (\d+), global batch size (\d+),.* sequence length (\d+),.*")
    def sizes(self, line: Line, local: str, whole: str, length: str) -> None:
        self.params |= {"local_batch_size": local, "global_batch_size": whole, "seq_len": length}

    @opening(rf"(?:CUDA|XPU|GPU) capacity: (.+?)(?: \(\d+\))? with {NUMBER}GiB memory", has="GiB memory")
    def device(self, line: Line, gpu: str) -> None:
        self.state(gpu=gpu)

    @opening(r"step: *(\d+) +loss: *(\S+) (.*memory: .*mfu: *)(?:([\d.]+)%|N/A)(?: .*)?", has="mfu: ")
    def logged(self, line: Line, number: str, loss: str, fields: str, mfu: str | None) -> None:
        values = {_FIELDS[name]: float(text.replace(",", "")) for name, text in _FIELD.findall(fields)}
        self.step(line, int(number), values | {"mfu": float(mfu or 0)}, loss=loss)
