"""PyTorch's benchmark harnesses and their checkers."""

from ..format import Format
from .checkers import Checkers
from .comparison import BackedComparison
from .counters import Counters
from .harness import Harness
from .harness_csv import HarnessCsv
from .instructions import InstructionCounts
from .run_py import RunPy
from .scaled_metrics import ScaledMetrics
from .smoke import Smoke
from .torchbench_json import TorchbenchJson
from .tritonbench import Tritonbench

FORMATS: tuple[type[Format], ...] = (
    Harness,
    HarnessCsv,
    BackedComparison,
    Smoke,
    Checkers,
    InstructionCounts,
    Tritonbench,
    RunPy,
    TorchbenchJson,
    Counters,
    ScaledMetrics,
)
