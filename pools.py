"""This machine's executors. Neither holds up Ctrl-C by finishing its queue."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager

from .errors import IncompleteError

# Elsewhere a new process starts from nothing, and importing would cost it more than it saves.
CAN_FORK = sys.platform == "linux"


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@contextmanager
def threads(workers: int) -> Iterator[Executor]:
    pool = ThreadPoolExecutor(workers)
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def forks(workers: int) -> Iterator[Executor]:
    """Copies of this process, for work that Python's lock would serialise.

    Their tasks must not call Polars, whose threads a copy lacks.
    """
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), initializer=_settle_in)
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


def _settle_in() -> None:
    # The parent's objects are not this process's to free, and visiting them would copy their pages.
    gc.freeze()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
