"""A Dask cluster as a concurrent.futures.Executor. Scheduling and retries are Dask's own."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager
from typing import Any

from .errors import IncompleteError, LogscanError

_WAIT_S = 10
# A task that raises is tried again elsewhere. Dask itself re-runs the tasks of a worker that dies.
_RETRIES = 1


@contextmanager
def cluster_executor(address: str, *, gpu: bool | None = None) -> Iterator[Executor]:
    """Connects to a scheduler. With `gpu` True or False, each task has a worker's GPU or CPUs to itself.

    A worker offers that by starting with `--resources GPU=1`, or `--resources CPU=1`.
    """
    try:
        import distributed
    except ImportError:
        raise LogscanError(
            "--scheduler needs Dask. In logscan's checkout, run: pip install '.[cluster]'"
        ) from None
    # Dask reports a lost connection in pages of traceback; the errors below say it in a line.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        # A client that fails on a malformed address hangs as it closes.
        distributed.comm.resolve_address(address)
        client = distributed.Client(address, timeout=_WAIT_S, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise LogscanError(
            f"cannot reach a Dask scheduler at {address}: {error}. Start one with `dask scheduler`."
        ) from None
    with client:
        resources = {} if gpu is None else {"GPU" if gpu else "CPU": 1}
        _require_workers(client, address, resources)
        try:
            yield client.get_executor(pure=False, retries=_RETRIES, resources=resources or None)
        except (distributed.KilledWorker, distributed.comm.CommClosedError, CancelledError) as error:
            raise IncompleteError(
                f"the cluster at {address} lost the work ({type(error).__name__}). What was finished is "
                "kept; look at the workers' logs and run the command again."
            ) from None
        except ModuleNotFoundError as error:
            raise LogscanError(f"a worker lacks {error.name}. Install logscan on every worker.") from None


def _require_workers(client: Any, address: str, resources: dict[str, int]) -> None:
    """Dask would queue a task for ever if no worker could take it."""
    try:
        client.wait_for_workers(1, timeout=_WAIT_S)
    except TimeoutError:
        raise LogscanError(f"the cluster has no workers. Start one with `dask worker {address}`.") from None
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    for name in resources:
        offered = [worker["resources"][name] for worker in workers if worker["resources"].get(name)]
        if set(offered) != {1}:
            raise LogscanError(
                f"timing needs workers that run one replicate at a time. Start one for each {name} "
                f"with `dask worker {address} --nworkers 1 --resources {name}=1`."
            )
