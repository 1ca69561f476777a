"""This folder's formats. To add one, list it here."""

from ..format import Format
from .checkers import Checkers
from .counters import Counters
from .database_records import DatabaseRecords
from .harness import BackedComparison, Harness
from .harness_csv import HarnessCsv, ScaledMetrics
from .instructions import InstructionCounts
from .operator_benchmark import OperatorBenchmark
from .run_py import RunPy
from .smoke import Smoke
from .timer import TorchCompare, TorchTimer
from .torchbench_json import TorchbenchJson
from .triton_report import TritonReport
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
    DatabaseRecords,
    TorchTimer,
    TorchCompare,
    OperatorBenchmark,
    TritonReport,
)
