"""What a build of torch must run on: the interpreter, and the GPU if one is used."""

import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property

from packaging.tags import Tag
from unearth import TargetPython

from ....core.errors import LogscanError
from ...gpus import Card

# The oldest driver for each major version of CUDA, from NVIDIA's release notes.
_OLDEST_DRIVER = {11: 450, 12: 525, 13: 580}
# PyTorch's builds for CUDA 12.8 and later have kernels from Turing on, and earlier ones up to Hopper.
_CUDA_FOR_NEW_CARDS = (12, 8)
_TURING, _BLACKWELL = (7, 5), (10, 0)


@dataclass(frozen=True)
class Interpreter:
    path: str
    version: tuple[int, int]

    @property
    def name(self) -> str:
        return "{}.{}".format(*self.version)

    @cached_property
    def target(self) -> TargetPython:
        # The patch level is not known, so it is taken to be the newest.
        return TargetPython((*self.version, 99))

    def accepts(self, tags: frozenset[Tag]) -> bool:
        return not tags.isdisjoint(self.target.supported_tags())


def interpreter_at(path: str | None) -> Interpreter:
    if path is None:
        return Interpreter(sys.executable, sys.version_info[:2])
    try:
        asked = [path, "-Ic", "import sys; print(*sys.version_info[:2], sys.executable)"]
        major, minor, found = subprocess.check_output(asked, text=True, timeout=60).strip().split(" ", 2)
        return Interpreter(found, (int(major), int(minor)))
    except (OSError, ValueError, subprocess.SubprocessError):
        raise LogscanError(f"cannot run the interpreter {path}. Check the path.") from None


@dataclass(frozen=True)
class Machine:
    python: Interpreter
    on_gpu: bool
    card: Card | None  # None on the CPU, and in a plan that is made where there is no GPU

    def supports_cuda(self, cuda_major: int) -> bool:
        """Whether the driver is new enough, as far as is known."""
        driver = self.card.driver.partition(".")[0] if self.card else ""
        oldest = max((oldest for major, oldest in _OLDEST_DRIVER.items() if major <= cuda_major), default=0)
        return not driver.isdigit() or int(driver) >= oldest

    def has_kernels_in(self, cuda: tuple[int, int]) -> bool:
        """Whether PyTorch's published builds for that CUDA cover the card, as far as is known."""
        if not (self.card and self.card.capability):
            return True
        if cuda >= _CUDA_FOR_NEW_CARDS:
            return self.card.capability >= _TURING
        return self.card.capability < _BLACKWELL

    def __str__(self) -> str:
        where = f"{self.card.name} with driver {self.card.driver}" if self.card else "this machine"
        return f"Python {self.python.name} on {where}"
