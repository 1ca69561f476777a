"""Replicates on a real Dask scheduler with two worker processes, on the CPU."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from dask_cluster import dask_cluster
from rerun_support import define, define_factory

from logscan.rerun.replicates import measure
from logscan.rerun.sides import make_side
from logscan.rerun.target import Subject
from logscan.store.workspace import Workspace

LINEAR = "def build(): return torch.nn.Linear(4, 4), torch.ones(4)"
# Notes the Dask worker that started it.
BENCH = 'echo "$PPID $SIDE" >> turns; echo "cuda eval bench ${SPEEDUP}x"; test "$SIDE" != broken'


def test_pairs_stay_on_one_worker_and_failures_come_back_as_messages(cli):
    define_factory("linear", LINEAR)
    define("bench", command=BENCH)
    with dask_cluster(2, "--resources", "CPU=1") as (address, workers):
        remote = ("--device", "cpu", "--scheduler", address)
        alone = cli.json("reproduce", "linear", *remote, "--backend", "none", "--replicates", 1)
        suspect = ("--env", "SPEEDUP=1.800", "--env", "SIDE=B")
        baseline = ("--baseline", "env.SPEEDUP=2.000", "--baseline", "env.SIDE=A")
        pairs = cli.json("reproduce", "bench", *remote, *suspect, *baseline, "--replicates", 4)
        turns = [line.split() for line in Path("turns").read_text().splitlines()]
        failed = cli("reproduce", "bench", *remote, "--env", "SIDE=broken", "--replicates", 1, code=3)
    assert alone["replicates"][0]["eager_ms"] > 0
    assert (pairs["verdict"], len(turns)) == ("confirmed", 8)
    assert {pid for pid, _ in turns} <= {str(worker.pid) for worker in workers}
    for worker in workers:
        own = [side for pid, side in turns if pid == str(worker.pid)]
        assert all(set(own[n : n + 2]) == {"A", "B"} for n in range(0, len(own), 2))
    assert "ended with status 1" in failed.stderr


def test_a_task_carries_its_factory_to_a_worker_that_lacks_the_file():
    class Elsewhere(ThreadPoolExecutor):
        def submit(self, *task):
            Path("linear.py").unlink()
            return super().submit(*task)

    define_factory("linear", LINEAR)
    side = make_side(Subject("linear", None), Workspace(), {"device": "cpu", "backend": "none"})
    with Elsewhere(1) as executor:
        [(_, replicate)] = measure([side], 1, executor)
    assert replicate.eager_ms > 0
