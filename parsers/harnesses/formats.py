"""This folder's formats. To add one, list it here."""

from ..format import Format
from .action_custom import ActionCustom
from .action_history import ActionHistory
from .asv import Asv
from .cargo import CargoBench
from .catch2 import Catch2
from .dotnet import BenchmarkDotNet
from .go import Go
from .google import GoogleBenchmark
from .hyperfine import Hyperfine
from .jmh import Jmh
from .pyperf import Pyperf
from .pytest_benchmark import PytestJson, PytestTable

FORMATS: tuple[type[Format], ...] = (
    ActionCustom,
    ActionHistory,
    Asv,
    BenchmarkDotNet,
    CargoBench,
    Catch2,
    Go,
    GoogleBenchmark,
    Hyperfine,
    Jmh,
    Pyperf,
    PytestJson,
    PytestTable,
)
