"""What `reproduce` and `bisect` share: flags, asking before a download, and stopping cleanly."""

import logging
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from ..core.errors import LogscanError
from ..core.flag import Flag
from ..core.progress import Progress
from ..rerun.settings import Settings
from .flags import (
    StoreFlags,
    Where,
    given_in,
)
from .output import progress_bar, tell

if TYPE_CHECKING:
    from ..rerun.pytorch.environments.results import Download

log = logging.getLogger(__name__)

Ask = Callable[[str], bool]


class RerunFlags(Settings, StoreFlags, total=False):
    metric: Annotated[
        str | None,
        Flag(
            "speedup, latency_ms, eager_latency_ms, compile_time_s, gpu_peak_mem_gb, cpu_peak_mem_gb, "
            "compression_ratio or accuracy. Default: the job's, else latency_ms.",
            "NAME",
        ),
    ]
    where: Where
    timeout: Annotated[float | None, Flag("When one process counts as hung. Default: 1800.", "SECONDS")]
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
