"""The built-in formats. To add one, write a Format with its rules and list it here."""

from ..rules import Format
from .checkers import Checkers
from .comparison import Comparison
from .context import Context
from .counters import Counters
from .harness import Harness
from .harness_csv import HarnessCsv
from .instructions import InstructionCounts
from .json_results import JsonResults
from .pytest_benchmark import PytestBenchmark
from .run_py import RunPy
from .scaled_metrics import ScaledMetrics
from .smoke import Smoke
from .steps import Steps
from .tritonbench import Tritonbench

# These give no results: they tell a job's context, and what it merely quotes.
FRAMING: tuple[type[Format], ...] = (Steps, Context)
FORMATS: tuple[type[Format], ...] = (
    *FRAMING,
    Harness,
    HarnessCsv,
    Comparison,
    Smoke,
    Checkers,
    InstructionCounts,
    Tritonbench,
    RunPy,
    PytestBenchmark,
    JsonResults,
    Counters,
    ScaledMetrics,
)
