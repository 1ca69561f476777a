"""This machine's executors, and how work is fed to one. On Ctrl-C, each drops its queued tasks."""

import gc
import itertools
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

from .errors import IncompleteError

# Importing Polars starts these, and a copy of the process does without them.
_IDLE_THREADS = {"jemalloc_bg_thd", "polars-ooc-clea"}
_MOST_WORKERS = 16
_BATCH_BYTES = 1536 << 10
_BATCH_ITEMS = 32
# Input queued for each worker, so that it stays busy while the main process waits for the disk.
_QUEUED_BYTES = 16 << 20
_Item = TypeVar("_Item")
_Outcome = TypeVar("_Outcome")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def can_fork() -> bool:
    """Whether a copy of this process could use Polars. It would hang if Polars had started its threads.

    Only on Linux: elsewhere a new process starts from nothing, which costs more than it saves.
    """
    if sys.platform != "linux":
        return False
    try:
        names = {path.read_text().strip() for path in Path("/proc/self/task").glob("*/comm")}
    except OSError:
        return False
    # Python's and NumPy's threads have the process's own name.
    return len(names - _IDLE_THREADS) == 1


@contextmanager
def threads(workers: int) -> Iterator[Executor]:
    pool = ThreadPoolExecutor(workers)
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def read_ahead(items: Iterator[_Item]) -> Iterator[_Item]:
    """The items, which are never None. Another thread makes the next while the caller works on one."""
    with threads(1) as pool:
        item = next(items, None)
        while item is not None:
            coming = pool.submit(next, items, None)
            yield item
            item = coming.result()


@contextmanager
def forks(workers: int) -> Iterator[Executor]:
    """Copies of this process, for work that Python's lock would serialise. Ask `can_fork` first."""
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), initializer=_prepare_worker)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r".*\bfork\(\)")
            pool.submit(int)  # the first task starts them all
        yield pool
    except BrokenExecutor:
        raise IncompleteError(
            "a worker was killed, perhaps for memory. What was finished is kept; run the command again."
        ) from None
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def workers(*, worth_forking: bool) -> AbstractContextManager[Executor]:
    """One for each core: processes where they pay and can be had, else threads."""
    return (forks if worth_forking and can_fork() else threads)(min(cores(), _MOST_WORKERS))


def _prepare_worker() -> None:
    # The parent's objects are not this process's to free, and visiting them would copy their pages.
    gc.freeze()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def as_done(
    executor: Executor,
    task: Callable[[_Item], _Outcome],
    items: Iterable[_Item],
    at_once: int,
    meanwhile: Callable[[], None],
    wants_more: Callable[[Collection[_Item]], bool] = lambda _: False,
) -> Iterator[tuple[_Item, _Outcome]]:
    """Keeps `at_once` tasks in flight, which bounds memory, and adds more while `wants_more` says so."""
    waiting = iter(items)
    running: dict[Future[_Outcome], _Item] = {}
    finished: SimpleQueue[Future[_Outcome]] = SimpleQueue()
    while True:
        room = max(at_once - len(running), 2 if running and wants_more(running.values()) else 0)
        for item in itertools.islice(waiting, room):
            future = executor.submit(task, item)
            running[future] = item
            future.add_done_callback(finished.put)
        if not running:
            return
        with suppress(Empty):
            future = finished.get(timeout=1)
            yield running.pop(future), future.result()
        meanwhile()


def in_parallel(
    executor: Executor,
    task: Callable[[_Item], _Outcome],
    items: Iterable[_Item],
    size_of: Callable[[_Item], int],
    meanwhile: Callable[[], None] = lambda: None,
) -> Iterator[_Outcome]:
    """The outcome for each item, as it is done."""
    count = min(cores(), _MOST_WORKERS)

    def wants_more(running: Collection[_Batch[_Item]]) -> bool:
        return sum(max(batch.size, _BATCH_BYTES) for batch in running) < count * _QUEUED_BYTES

    batches = _in_batches(items, size_of)
    for _, outcomes in as_done(executor, partial(_each, task), batches, 2 * count, meanwhile, wants_more):
        yield from outcomes


@dataclass
class _Batch(Generic[_Item]):
    items: list[_Item]
    size: int = 0


def _in_batches(items: Iterable[_Item], size_of: Callable[[_Item], int]) -> Iterator[_Batch[_Item]]:
    """Handing over a task costs a quarter of what a small log takes to read, so they go several at a time."""
    batch: _Batch[_Item] = _Batch([])
    for seen, item in enumerate(items):
        batch.items.append(item)
        batch.size += size_of(item)
        # The first batches are small, so that a few files still reach every worker.
        if batch.size >= _BATCH_BYTES or len(batch.items) >= min(seen // 4, _BATCH_ITEMS):
            yield batch
            batch = _Batch([])
    if batch.items:
        yield batch


def _each(task: Callable[[_Item], _Outcome], batch: _Batch[_Item]) -> list[_Outcome]:
    return [task(item) for item in batch.items]
