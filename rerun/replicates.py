"""Measures fresh replicates, one at a time on a device: here, or on a cluster's workers.

Imports and compiling take nine tenths of a run. So several processes do both side by side, wait until all are
idle, and are then timed in turn. They are not forks of one parent, whose memory layout and hash seed they
would all share.
"""

import logging
import tempfile
from collections.abc import Generator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import psutil

from ..core.executors import cores
from .command_runs import CommandRun
from .gpus import GpuUse, inspect_gpu
from .pytorch.harness_runs import HarnessRun
from .pytorch.worker_runs import CrowdedError, WorkerRun, compile_side_by_side
from .sides import Replicate, Side

log = logging.getLogger(__name__)

_MOST_WAITING = 10
_BYTES_PER_WAITING_WORKER = 2 << 30

# Yields the position of a side, and a replicate of it.
Turns = Generator[tuple[int, Replicate], None, None]


def measure(sides: Sequence[Side], count: int, executor: Executor | None = None) -> Turns:
    """Up to `count` replicates of each side, interleaved. Closing the generator ends every process.

    Raises RunError where a replicate fails, and LogscanError for bad usage.
    """
    # AB, BA, AB...: whatever favours going first then favours both sides alike.
    rounds = [list(enumerate(sides))[:: -1 if n % 2 else 1] for n in range(count)]
    if executor is None:
        yield from _take_turns([turn for turns in rounds for turn in turns])
        return
    files = {path: path.read_bytes() for side in sides if (path := _factory_file(side)) and path.is_file()}
    tasks = [executor.submit(_remote_round, turns, files) for turns in rounds]
    try:
        for task in tasks:
            yield from task.result()
    finally:
        for task in tasks:
            task.cancel()


def _take_turns(turns: Sequence[tuple[int, Side]]) -> Turns:
    done = 0
    try:
        with closing(_run_in_groups(turns, side_by_side=True)) as measured:
            for turn in measured:
                done += 1
                yield turn
    except CrowdedError:
        log.warning("memory ran out with several replicates loaded, so the rest are loaded one at a time.")
        yield from _run_in_groups(turns[done:], side_by_side=False)


def _run_in_groups(turns: Sequence[tuple[int, Side]], side_by_side: bool) -> Turns:
    size = _group_size()
    for start in range(0, len(turns), size):
        with ExitStack() as stack:
            runs = [
                (position, stack.enter_context(closing(_run_of(side))))
                for position, side in turns[start : start + size]
            ]
            workers = [run for _, run in runs if isinstance(run, WorkerRun)]
            for worker in workers:
                worker.prepare()
            for worker in workers:
                worker.wait_until_idle()
            pids = [worker.child.pid for worker in workers]
            # The workers have been idle for seconds, so any load on the GPU is someone else's.
            gpus = {position: inspect_gpu(run.side, pids) for position, run in dict(runs).items()}
            for n, (position, run) in enumerate(runs):
                if side_by_side and len(workers) == len(runs):
                    compile_side_by_side(workers[n:])
                replicate = run.measure()
                run.close()
                yield position, _on_gpu(replicate, gpus[position])


def _run_of(side: Side) -> CommandRun | WorkerRun:
    if side.plan.needs_harness:
        return HarnessRun(side)
    return CommandRun(side) if side.plan.command else WorkerRun(side)


def _group_size() -> int:
    """How many workers may wait at once: one for each core, within half of the memory."""
    memory = psutil.virtual_memory().total
    return max(min(cores(), memory // 2 // _BYTES_PER_WAITING_WORKER, _MOST_WAITING), 1)


def _on_gpu(replicate: Replicate, gpu: GpuUse | None) -> Replicate:
    if gpu is None:
        return replicate
    busy = [f"something else is using the GPU ({gpu.others}), which disturbs timings."] if gpu.others else []
    environment = {"device": gpu.name, "driver": gpu.driver, **replicate.environment}
    return replace(replicate, environment=environment, warnings=(*replicate.warnings, *busy))


def _factory_file(side: Side) -> Path | None:
    source = (side.plan.factory or "").rpartition(":")[0]
    return Path(side.folder or "", source) if source.endswith(".py") else None


def _remote_round(turns: list[tuple[int, Side]], files: dict[Path, bytes]) -> list[tuple[int, Replicate]]:
    """A cluster's task: one replicate or one A/B pair. `files` holds the factories' source."""
    with tempfile.TemporaryDirectory(prefix="logscan-") as scratch:

        def here(position: int, side: Side) -> Side:
            file = _factory_file(side)
            if file in files and not (file.is_file() and file.read_bytes() == files[file]):
                copy = Path(scratch, f"factory_{position}.py")
                copy.write_bytes(files[file])
                function = str(side.plan.factory).rpartition(":")[2]
                return replace(side, plan=replace(side.plan, factory=f"{copy}:{function}"), folder=scratch)
            return side

        return list(_take_turns([(position, here(position, side)) for position, side in turns]))
