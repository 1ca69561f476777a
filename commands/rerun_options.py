"""Options and signal handling that `reproduce` and `bisect` share. Importing this must stay cheap."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .output import progress_bar, tell

if TYPE_CHECKING:
    from ..core.records import Progress
    from ..rerun.settings import Settings


def _option(flag: str, metavar: str, help: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help)


TargetArgument = Annotated[
    str, typer.Argument(metavar="JOB_ID|MODEL", help="A job's id, URL or log file, or a model's name.")
]
ModelOption = Annotated[
    str | None, _option("--model", "NAME", "Which of the job's models. Default: the most suspicious.")
]
JudgedMetricOption = Annotated[
    str | None,
    _option(
        "--metric",
        "NAME",
        "speedup, latency_ms, eager_latency_ms, compile_time_s, gpu_peak_mem_gb, cpu_peak_mem_gb, "
        "compression_ratio or accuracy. Default: the job's, else latency_ms.",
    ),
]
DeviceOption = Annotated[str | None, _option("--device", "cuda|cpu", "Default: the job's, else cuda.")]
ModeOption = Annotated[str | None, _option("--mode", "train|eval", "A training step, or inference.")]
DtypeOption = Annotated[str | None, _option("--dtype", "TYPE", "float32, float16, bfloat16 or amp.")]
BatchSizeOption = Annotated[int | None, _option("--batch-size", "N", "Examples in a step.")]
BackendOption = Annotated[
    str | None, _option("--backend", "NAME", "A backend of torch.compile, or none for plain eager.")
]
CudagraphsOption = Annotated[bool | None, typer.Option("--cudagraphs/--no-cudagraphs", help="CUDA graphs.")]
DynamicOption = Annotated[str | None, _option("--dynamic", "none|batch|all", "Which sizes are symbolic.")]
OptimizerOption = Annotated[str | None, _option("--optimizer", "NAME", "sgd, uncompiled-sgd, adam or none.")]
RoundsOption = Annotated[int | None, _option("--rounds", "N", "Timed steps in each process. Default: 30.")]
InductorOption = Annotated[
    list[str] | None, _option("--inductor", "OPTION=VALUE", "An Inductor option: group_fusion=true.")
]
EnvOption = Annotated[list[str] | None, _option("--env", "NAME=VALUE", "A variable for the processes.")]
PythonOption = Annotated[
    str | None, _option("--python", "PATH", "The interpreter to measure. It needs torch, not logscan.")
]
HarnessOption = Annotated[
    str | None, _option("--harness", "PATH", "Run PyTorch's own harness, from this checkout.")
]
PackageOption = Annotated[
    list[str] | None,
    _option("--package", "NAME[==VERSION]", "Also install this in the environments that logscan makes."),
]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Download without asking.")]
TimeoutOption = Annotated[
    float | None, _option("--timeout", "SECONDS", "When one process counts as hung. Default: 1800.")
]


def settings_of(ctx: typer.Context) -> "Settings":
    """The command's parameters that are named after a setting."""
    from ..rerun.settings import Settings, read_settings

    grouped = (f"{group}.{item}" for group in ("inductor", "env") for item in ctx.params.get(group) or ())
    plain: Any = {name: ctx.params.get(name) for name in Settings.__annotations__}
    settings: Settings = plain | {"inductor": None, "env": None} | read_settings(grouped)
    return settings


@contextmanager
def dialogue() -> Iterator[tuple["Progress", Callable[[str], bool] | None]]:
    """A progress bar and, at a terminal, a way to ask before downloading, for which the bar makes way."""
    with ExitStack() as stack:
        bars: list[Progress] = []

        def progress(what: str, done: int, total: int | None) -> None:
            if not bars:
                bars.append(stack.enter_context(progress_bar()))
            bars[0](what, done, total)

        def ask(listing: str) -> bool:
            stack.close()
            bars.clear()
            tell(listing)
            print("Go on? [y/N] ", end="", file=sys.stderr, flush=True)
            return sys.stdin.readline().strip().lower() in ("y", "yes")

        yield progress, ask if sys.stdin and sys.stdin.isatty() and sys.stderr.isatty() else None


@contextmanager
def interruptible() -> Iterator[None]:
    """Makes SIGTERM and a closed terminal act as Ctrl-C does, so that results are kept and children end."""
    wanted = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    for number in wanted:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in wanted:
            signal.signal(number, signal.SIG_DFL)
