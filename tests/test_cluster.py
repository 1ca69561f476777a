"""fetch on a real Dask cluster."""

from dataclasses import replace

from dask_cluster import dask_cluster
from stored import JOBS, all_rows, write

from logscan.fixtures.server import PyTorchCI


def test_a_cluster_fetch_gives_the_same_store_as_a_local_one_even_when_a_worker_dies(cli, tmp_path):
    jobs = [replace(JOBS[n % len(JOBS)], job_id=20_000_000_000 + n) for n in range(1000)]
    listed = write("ids.txt", "\n".join(str(job.job_id) for job in jobs))

    def fetched(name, *flags):
        summary = cli.json("fetch", "--from", listed, "--store", name, *flags, env=ci.environment)
        archive = {path.name: path.read_bytes() for path in (tmp_path / name).glob("archive/*/*.gz")}
        return summary, all_rows(name), archive

    with PyTorchCI(jobs, jobs_per_run=1) as ci, dask_cluster(2, "--nthreads", "4") as (address, workers):
        local = fetched("local")
        assert local[0]["with_results"] == len(local[1]) == 1000
        assert fetched("cluster", "--scheduler", address) == local

        ci.bucket.requests.clear()
        answer = ci.bucket.answer

        def kill_midway(request):
            if len(ci.bucket.requests) >= 500:
                workers[0].kill()
            return answer(request)

        ci.bucket.answer = kill_midway
        assert fetched("survivor", "--scheduler", address) == local
        assert workers[0].poll() == -9


def test_an_address_that_is_no_scheduler_is_explained(cli):
    assert "dask scheduler" in cli("fetch", "1", "--scheduler", "nonsense://127.0.0.1:9", code=2).stderr
