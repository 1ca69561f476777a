"""A real Dask scheduler and worker processes, all bound to loopback."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

DASK = sys.executable, "-m", "dask"


@contextmanager
def dask_cluster(workers=2, *worker_flags):
    """Yields the scheduler's address and the workers' processes."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    processes = []
    with TemporaryDirectory() as folder:
        announced = Path(folder, "scheduler.json")
        try:
            scheduler = [*DASK, "scheduler", *loopback, "--port", "0", "--scheduler-file", announced]
            processes.append(subprocess.Popen(scheduler, **quiet))
            deadline = time.monotonic() + 120
            while not (announced.exists() and announced.read_text().rstrip().endswith("}")):
                assert time.monotonic() < deadline and processes[0].poll() is None
                time.sleep(0.1)
            address = json.loads(announced.read_text())["address"]
            worker = [*DASK, "worker", address, *loopback, "--no-nanny", "--local-directory", folder]
            processes += [subprocess.Popen([*worker, *worker_flags], **quiet) for _ in range(workers)]
            if workers:
                from distributed import Client

                with Client(address, set_as_default=False) as client:
                    client.wait_for_workers(workers, timeout=120)
            yield address, processes[1:]
        finally:
            for process in processes:
                process.kill()
                process.wait()
