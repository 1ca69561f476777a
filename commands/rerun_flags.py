"""What the commands that run benchmarks share: flags, asking before a download, and stopping cleanly."""

import logging
import math
import os
import signal
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypedDict, cast

from ..core.errors import LogscanError
from ..core.flag import Flag
from ..core.progress import Progress
from ..rerun.settings import Settings
from .flags import StoreFlags, TakeFlag, Where, given_in, workspace
from .output import progress_bar, tell

if TYPE_CHECKING:
    from ..analysis.gates.paired import PairedTest
    from ..rerun.pytorch.environments.results import Download
    from ..store.workspace import Workspace

log = logging.getLogger(__name__)

Ask = Callable[[str], bool]
TimeLimit = Annotated[float | None, Flag("Stop then, and judge what has been measured.", "SECONDS")]


class BenchmarkFlags(TypedDict, total=False):
    """Each overrides [benchmark] in logscan.toml."""

    run: Annotated[str | None, Flag("A command that runs the whole suite of benchmarks.", "COMMAND")]
    build: Annotated[str | None, Flag("Builds a commit, at the top of its own checkout.", "COMMAND")]
    results: Annotated[str | None, Flag("The file that the command writes. Default: what it prints.", "FILE")]
    timeout: Annotated[float | None, Flag("When one process counts as hung. Default: 1800.", "SECONDS")]


class TurnFlags(BenchmarkFlags, total=False):
    change: Annotated[
        float | None, Flag("In turns: the change to rule out in each benchmark. Default: 5.", "PCT")
    ]
    max_replicates: Annotated[int | None, Flag("In turns: the most runs a side. Default: 20.", "N", min=4)]
    time_limit: TimeLimit


def benchmark_workspace(flags: Mapping[str, Any]) -> "Workspace":
    """With the flags in place of what logscan.toml says. A typed command runs in the current folder."""
    ws = workspace(flags)
    given = {name: flags[name] for name in ("run", "build", "results") if flags.get(name)}
    for name in ("timeout", "time_limit"):
        if flags.get(name) is not None and not 0 < flags[name] < math.inf:
            raise LogscanError(f"--{name.replace('_', '-')} must be above 0.")
    suite = ws.config.benchmark
    if "run" in given:
        keep = tuple(os.path.relpath(Path(suite.folder or "", path)) for path in suite.keep)
        suite = replace(suite, results=None, keep=keep, folder=Path.cwd())
    models = {} if "run" in given else ws.config.models
    ws.config = replace(ws.config, benchmark=replace(suite, **given), models=models)
    return ws


def paired_test(flags: TurnFlags, rate: float = 0.01) -> "PairedTest":
    from ..analysis.gates.paired import DEFAULT_PAIRS, DEFAULT_SIZE_PCT, FIRST_LOOK, PairedTest

    size, most = flags.get("change"), flags.get("max_replicates") or DEFAULT_PAIRS
    if most < FIRST_LOOK or not (size is None or 0 < size < math.inf):
        raise LogscanError(f"--change must be above 0, and --max-replicates {FIRST_LOOK} at least.")
    return PairedTest(rate, size or DEFAULT_SIZE_PCT, most)


class RerunFlags(Settings, BenchmarkFlags, TakeFlag, StoreFlags, total=False):
    metric: Annotated[
        str | None,
        Flag(
            "speedup, latency_ms, eager_latency_ms, compile_time_s, gpu_peak_mem_gb, cpu_peak_mem_gb, "
            "compression_ratio or accuracy. Default: the job's, else latency_ms.",
            "NAME",
        ),
    ]
    where: Where
    packages: Annotated[
        Sequence[str],
        Flag(
            "Also install this in the environments that logscan makes.",
            "NAME[==VERSION]",
            names=("--package",),
        ),
    ]
    yes: Annotated[bool, Flag("Download without asking.", names=("--yes", "-y"))]
    ask: Ask | None  # is given the list of downloads, and returns True to allow them


def settings_in(flags: RerunFlags) -> Settings:
    return cast(Settings, given_in(Settings, flags))


def obtain_consent(
    flags: RerunFlags, downloads: "Sequence[Download]", notes: Sequence[str], cache: Path
) -> None:
    from ..reports.environments import consent_text

    listing, ask = consent_text(downloads, notes, cache), flags.get("ask")
    if flags.get("yes"):
        log.info("%s", listing)
    elif ask is None:
        raise LogscanError(f"nothing is downloaded without your consent. To give it, add --yes.\n{listing}")
    elif not ask(listing):
        raise LogscanError("nothing was downloaded.")


@contextmanager
def dialogue() -> Iterator[tuple[Progress, Ask | None]]:
    """A progress bar and, at a terminal, a way to ask before downloading. Asking clears the bar."""
    with ExitStack() as stack:
        bars: list[Progress] = []

        def progress(what: str, done: int, total: int | None) -> None:
            if not sys.stderr.isatty():  # a run takes minutes, so a log gets a line for each
                if what in ("replicates", "pairs", "commits") and done:
                    tell(f"{what}: {done}" + f" of {total}" * bool(total))
                return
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
