"""`fetch --artifacts`: finding them, tying them to jobs, and what is stored. All fixtures are synthetic."""

import gzip
import io
import json
import random
import zipfile
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from fake_ci import FakeBuildkite, FakeGitLab, intercept, listing, pointed_at, smoke_jobs

import logscan
from logscan.core.times import iso
from logscan.fixtures.loopback import Loopback, Response, json_response
from logscan.fixtures.server import PyTorchCI
from logscan.scrapers.artifacts import matches

JOBS = smoke_jobs(24)
ACME = {"repo": "acme/llm", "job": "bench", "artifacts": "results*"}
NO_NUMBERS = b"2024-01-01T00:00:00.0000000Z Running the benchmarks\n"


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def table(value):
    return f"model,latency_ms\nresnet,{value}\n".encode()


def stored(*columns):
    logscan.export("rows.parquet")
    return pl.read_parquet("rows.parquet").select(columns).sort(columns).rows()


@pytest.fixture
def ci(monkeypatch):
    """acme/llm, whose logs hold no numbers."""
    monkeypatch.setenv("LOGSCAN_TIMEOUT", "2")
    with pointed_at(PyTorchCI([], jobs_per_run=1), monkeypatch) as ci:
        ci.repo = "acme/llm"
        intercept(ci.storage, r"^/\d+", Response(body=NO_NUMBERS))
        yield ci


def add_run(ci, source, *jobs, **run):
    """Each job is a name, and the minutes at which it started, began to upload and ended."""

    def at(minute):
        return source.started + timedelta(minutes=minute)

    template = ci.add(source, **run)
    ci.jobs[source.run_id] = [
        template
        | {
            "id": source.job_id * 10 + n,
            "name": name,
            "started_at": iso(at(start)),
            "completed_at": iso(at(end)),
        }
        | {
            "steps": [
                {
                    "name": "Run actions/upload-artifact@v4",
                    "started_at": iso(at(up)),
                    "completed_at": iso(at(end)),
                }
            ]
        }
        for n, (name, start, up, end) in enumerate(jobs)
    ]
    return lambda name, content, minute: ci.upload(source.run_id, name, content, at(minute))


def test_one_fetch_of_numbers_that_are_only_in_artifacts_gives_a_history_to_search(ci, cli, store):
    noise = random.Random(0)
    for n, job in enumerate(JOBS):
        upload = add_run(ci, job, ("bench (h100)", 0, 9, 10), ("bench (a100)", 0, 9, 10), ("lint", 0, 99, 10))
        for gpu, value in (("h100", 10 if n < 14 else 13), ("a100", 20)):
            files = {
                "out/results.csv": table(value * noise.gauss(1, 0.01)),
                "notes.txt": "private-notes " * 9,
            }
            upload(f"results-{gpu}", zipped(files), 9.5)
        upload("wheel", b"unwanted", 5)
    Path("logscan.toml").write_text(
        '[queries.q]\nrepo = "acme/llm"\njob = "bench"\nartifacts = "results-*"\n'
    )

    summary = cli.json("fetch", "--query", "q")
    assert (summary["jobs"], summary["with_results"], summary["gaps"]) == (48, 48, [])
    changes = json.dumps(cli.json("changes", code=None))
    assert JOBS[14].commit in changes and "h100" in changes and "a100" not in changes
    assert not any("Authorization" in request.headers for request in ci.storage.requests)

    ci.api.requests.clear()
    assert logscan.fetch(query="q").with_results == 48
    assert [request.path for request in ci.api.requests if not request.path.endswith("/runs")] == []


@pytest.mark.parametrize(
    ("jobs", "name", "minute", "uploader"),
    [
        ([("bench", 0, 4, 5), ("bench 2", 6, 8, 9)], "results", 4, 0),
        ([("bench (a)", 0, 4, 5), ("bench (b)", 0, 8, 9)], "results", 4, 0),
        (
            [("bench (x, meta/llama-8b)", 0, 4, 5), ("bench (x, meta/llama-70b)", 0, 4, 5)],
            "results--meta_llama-70b",
            4,
            1,
        ),
        ([("bench", 0, 4, 5), ("bench", 0, 4, 5)], f"results_{JOBS[0].job_id}1.zip", 4, 1),
        ([("bench", 0, 4, 5), ("bench", 60, 64, 65)], "results", 64, 1),
        ([("bench (a)", 0, 4, 5), ("bench (b)", 0, 4, 5)], "results", 4, None),
        ([("bench (a)", 0, 4, 5), ("bench (b)", 0, 8, 9)], "results-b", 4, None),
    ],
    ids=["running", "step", "name", "id", "attempt", "no evidence", "evidence disagrees"],
)
def test_an_artifact_is_tied_to_its_job_only_on_evidence(ci, store, caplog, jobs, name, minute, uploader):
    add_run(ci, JOBS[0], *jobs)(name, b"", minute)
    (artifact,) = listing(store, **ACME).artifacts
    assert artifact.job.job_id == ("artifact-1" if uploader is None else f"{JOBS[0].job_id}{uploader}")
    assert ("could not tell which job" in caplog.text) == (uploader is None)


def test_artifacts_of_unknown_job_make_a_series_of_their_own(ci):
    for job in JOBS[:2]:
        upload = add_run(ci, job, ("bench (a)", 0, 4, 5), ("bench (b)", 0, 4, 5))
        upload(f"results-{job.commit}", zipped({"r.csv": table(1)}), 4)
    logscan.fetch(**ACME)
    assert stored("job_id", "test_config", "commit") == [
        (f"artifact-{n + 1}", "results", JOBS[n].commit) for n in (0, 1)
    ]


def test_another_jobs_artifact_is_named_but_not_taken(ci, store, caplog):
    add_run(ci, JOBS[0], ("bench", 0, 4, 5), ("collect", 6, 7, 8))("results", b"", 7)
    assert listing(store, **ACME).artifacts == []
    assert "results is from the job 'collect'" in caplog.text
    listing(store, **ACME | {"artifacts": "*.json"})
    assert "That run has: results." in caplog.text


def test_expired_oversized_and_damaged_artifacts_are_gaps_with_a_reason(ci, cli):
    content = zipped({"r.csv": table(1)})
    made = [add_run(ci, job, ("bench", 0, 4, 5))("results", content, 4) for job in JOBS[:6]]
    made[0]["expired"] = True
    del ci.files["/zips/2"]
    made[2]["size_in_bytes"] = 1 << 30
    ci.files["/zips/4"] = content[:-30]
    for _ in range(8):
        ci.files["/zips/5"] = zipped({"inner.zip": ci.files["/zips/5"]})
    summary = cli.json("fetch", *(f"--{name}={value}" for name, value in ACME.items()), code=3)
    reasons = " ".join(f"{gap['job_id']}: {gap['reason']};" for gap in summary["gaps"]).split(";")
    for job, why in zip(
        JOBS, ["expired", "expired", "limit of 512 MiB", "cut-off zip", "layers"], strict=False
    ):
        assert any(f"{job.job_id}0" in reason and why in reason for reason in reasons), (why, reasons)
    assert summary["with_results"] == 1


def test_a_list_of_artifacts_that_is_refused_leaves_the_fetch_incomplete(ci, store):
    add_run(ci, JOBS[0], ("bench", 0, 4, 5))
    intercept(ci.api, "/artifacts", json_response({"message": "Forbidden"}, 403))
    assert "GH_TOKEN" in listing(store, **ACME).incomplete


def test_a_job_named_by_its_id_brings_its_artifacts(ci):
    upload = add_run(ci, JOBS[0], ("bench (a)", 0, 4, 5), ("bench (b)", 0, 4, 5))
    upload("results-a", zipped({"r.csv": table(1)}), 4)
    upload("results-b", zipped({"r.csv": table(2)}), 4)
    logscan.fetch(f"{JOBS[0].job_id}1", repo="acme/llm", artifacts="*")
    assert stored("test_config", "value") == [("bench (b)", 2)]


def test_the_inductor_preset_reads_pytorchs_bucket_and_its_fallback(ci, store):
    ci.repo, ci.workflow = "pytorch/pytorch", "inductor-perf-test-nightly.yml"
    name = "cuda12.8-py3.10-gcc9-sm80 / test ({}, {}, 6, linux.aws.a100)".format
    shards = [(name("inductor_torchbench_perf", n), 0, 4, 5) for n in (1, 2, 3)]
    add_run(ci, JOBS[1], *shards, event="workflow_dispatch")
    upload = add_run(ci, JOBS[0], *shards, (name("cachebench", 1), 0, 4, 5), run_attempt=2)
    ci.jobs[JOBS[0].run_id][0]["run_attempt"] = 2
    ci.bucket_logs.clear()

    def suffix(shard):
        return f"test-inductor_torchbench_perf-{shard}-6-linux.aws.a100_{JOBS[0].job_id}{shard - 1}.zip"

    def reports(model):
        file = "test/test-reports/inductor_{}_torchbench_amp_{}_cuda_performance.csv".format
        header = "dev,name,batch_size,speedup,abs_latency\n"
        speedups = {
            ("with_cudagraphs", "training"): 2,
            ("no_cudagraphs", "training"): 1.5,
            ("no_cudagraphs", "inference"): 1.2,
        }
        return zipped({file(*run): f"{header}cuda,{model},4,{value},10\n" for run, value in speedups.items()})

    ci.files[f"/pytorch/pytorch/{JOBS[0].run_id}/2/artifact/test-reports-{suffix(1)}"] = reports("alexnet")
    upload(f"test-reports-runattempt1-{suffix(2)}", reports("resnet50"), 4)
    found = logscan.fetch(query="inductor-nightly")
    assert (found.jobs, found.with_results) == (3, 2)
    assert any("not in PyTorch's artifact bucket" in gap.reason for gap in found.gaps)
    assert not any("Authorization" in request.headers for request in ci.bucket.requests)
    rows = [
        row[1:] for row in stored("metric", "model", "mode", "cudagraphs", "value") if row[0] == "speedup"
    ]
    assert rows[:3] == [
        ("alexnet", "eval", False, 1.2),
        ("alexnet", "train", False, 1.5),
        ("alexnet", "train", True, 2),
    ]
    assert len(rows) == 6


def test_the_vllm_preset_ties_each_models_records_to_its_job_and_keeps_rates_apart(ci):
    def records(model, rate, value):
        args = {
            "model": model,
            "request_rate": rate,
            "tensor_parallel_size": 1,
            "result_filename": f"{rate}.json",
        }
        benchmark = {"name": "vLLM benchmark", "extra_info": {"args": args}}
        metric = {"name": "median_ttft_ms", "benchmark_values": [value], "extra_info": {}}
        return json.dumps([{"benchmark": benchmark, "model": {"name": model}, "metric": metric}])

    ci.repo, ci.workflow = "pytorch/pytorch-integration-testing", "vllm-benchmark.yml"
    intercept(ci.bucket, "", Response(body=NO_NUMBERS))
    cases = [
        (runner, model) for runner in ("h100", "b200") for model in ("facebook/opt-125m", "qwen/qwen3-8b")
    ]
    upload = add_run(ci, JOBS[0], *((f"Run vLLM benchmarks (linux.{r}, {m})", 0, 4, 5) for r, m in cases))
    for n, (runner, model) in enumerate(cases):
        files = {f"serving_qps_{rate}.pytorch.json": records(model, rate, 100 * n + rate) for rate in (1, 16)}
        name = f"benchmark-results--{runner.upper()}-{model.replace('/', '_')}"
        upload(name, zipped(files | {"benchmark_results.csv": table(1)}), 4)
    logscan.fetch(query="vllm-benchmarks")
    expected = [(f"{JOBS[0].job_id}{n}", 100 * n + rate) for n in range(4) for rate in (1, 16)]
    assert stored("job_id", "value") == expected
    assert len(logscan.list()) == 8


def test_a_glob_fits_whole_names_at_any_depth():
    paths = ["a.csv", "data.csv", "out/a.csv", "x/out/y/a.csv"]
    assert [matches(path, "**/a.csv") for path in paths] == [True, False, True, True]
    assert [matches(path, "out/**/a.csv") for path in paths] == [False, False, True, True]


def test_buildkites_artifacts_are_single_files(monkeypatch):
    with pointed_at(FakeBuildkite(2), monkeypatch) as server:
        new, old = (build["jobs"][-1]["id"] for build in server.builds)
        server.files = {new: {"out/a.csv": table(1), "out/a.txt": table(2)}, old: {"out/a.csv": "expired"}}
        found = logscan.fetch(service="buildkite", repo="acme/ci", job="benchmark", artifacts="**/*.csv")
    assert [row for row in stored("model", "job_id", "value") if row[0] == "resnet"] == [("resnet", new, 1)]
    assert [(gap.job_id, "expired" in gap.reason) for gap in found.gaps] == [(old, True)]


def test_buildkites_windows_paths_match_and_unfinished_uploads_are_explained(monkeypatch):
    with pointed_at(FakeBuildkite(1), monkeypatch) as server:
        job = server.builds[0]["jobs"][-1]["id"]
        server.files = {job: {"out\\a.csv": table(1), "out/b.csv": "new", "out/c.csv": "error"}}
        found = logscan.fetch(service="buildkite", repo="acme/ci", job="benchmark", artifacts="out/*.csv")
    assert ("resnet", 1) in stored("model", "value")
    assert sorted((gap.reason, gap.retry) for gap in found.gaps) == [
        ("the artifact out/b.csv was not fully uploaded to Buildkite", False),
        ("the artifact out/c.csv failed to upload to Buildkite", False),
    ]
    assert sum(request.path.endswith("/download") for request in server.requests) == 1


@pytest.mark.parametrize("signed", [False, True])
def test_a_private_bucket_behind_buildkite_is_named_and_not_tried_again(monkeypatch, signed):
    monkeypatch.setenv("LOGSCAN_TIMEOUT", "2")
    with (
        Loopback(lambda request: Response(403)) as bucket,
        pointed_at(FakeBuildkite(1), monkeypatch) as server,
    ):
        server.files = {server.builds[0]["jobs"][-1]["id"]: {"a.csv": table(1)}}
        location = f"{bucket.url}/a.csv" + "?sig=expired" * signed
        intercept(server, "/download", Response(302, headers={"Location": location}))
        (gap,) = logscan.fetch(service="buildkite", repo="acme/ci", job="benchmark", artifacts="*.csv").gaps
    assert (gap.retry, len(bucket.requests) > 1) == (signed, signed)
    assert signed or ("private" in gap.reason and bucket.url.removeprefix("http://") in gap.reason)


def test_an_archive_that_gitlab_keeps_past_its_date_is_fetched_for_each_job_by_id(monkeypatch):
    with (
        Loopback(lambda request: Response(body=NO_NUMBERS)) as storage,
        pointed_at(FakeGitLab(2, storage), monkeypatch) as server,
    ):
        for job in server.jobs[4:]:
            job["artifacts_expire_at"] = "2024-02-01T00:00:00Z"
            job["artifacts"].append({"file_type": "archive", "size": 99})
            server.archives[job["id"]] = zipped({"a.csv": table(job["id"])})
        logscan.fetch(21, 22, service="gitlab", repo="acme/tools/ci", artifacts="*.csv")
    assert sorted(stored("job_id", "value")) == [("21", 21), ("22", 22)]


def test_on_gitlab_the_glob_chooses_within_the_jobs_archive(monkeypatch):
    with (
        Loopback(lambda request: Response(body=NO_NUMBERS)) as storage,
        pointed_at(FakeGitLab(2, storage), monkeypatch) as server,
    ):
        server.jobs[4]["artifacts_file"] = {"size": 99}
        server.jobs[5]["artifacts_expire_at"] = "2024-02-01T00:00:00Z"
        server.archives[21] = zipped({"out/a.csv": table(1), "baseline/a.csv": table(2)})
        found = logscan.fetch(service="gitlab", repo="acme/tools/ci", branch="main", artifacts="out/*")
    assert stored("job_id", "value") == [("21", 1)]
    assert any((gap.job_id, "expired" in gap.reason) == ("22", True) for gap in found.gaps)


def test_each_of_the_dashboards_files_continues_the_series_of_its_command_in_the_log(ci):
    ci.repo, ci.workflow = "pytorch/pytorch", "inductor-perf-test-nightly.yml"
    add_run(ci, JOBS[0], ("sm80 / test (inductor_timm_perf, 1, 6, linux.aws.a100)", 0, 4, 5))
    variants = {
        "with_cudagraphs": "--backend inductor",
        "dynamic": "--backend inductor --dynamic-shapes --dynamic-batch-only",
        "cpp_wrapper": "--backend inductor --disable-cudagraphs",
        "with_cudagraphs_freezing": "--backend inductor --freezing",
        "with_cudagraphs_freezing_autotune": "--backend inductor --freezing",
        "aot_inductor": "--export-aot-inductor --disable-cudagraphs",
    }
    log, files = "", {}
    for n, (variant, flags) in enumerate(variants.items(), 1):
        name = f"test/test-reports/inductor_{variant}_timm_models_bfloat16_inference_cuda_performance"
        log += (
            "+ python benchmarks/dynamo/timm_models.py --performance --cold-start-latency --inference "
            f"--bfloat16 {flags} --device cuda --total-partitions 6 --partition-id 0 --output /w/{name}.csv\n"
            f"cuda eval  {'dla102':34} {n}.123x\n"
        )
        files[f"{name}.csv"] = f"dev,name,batch_size,speedup\ncuda,dla102,128,{n}.123456\n"
        files[f"{name}_compilation_metrics.csv"] = (
            f"dev,name,batch_size,OutputGraph.call_user_compiler\ncuda,dla102,128,{n}\n"
        )
    job_id = f"{JOBS[0].job_id}0"
    ci.bucket_logs[int(job_id)] = gzip.compress(log.encode())
    archive = f"test-reports-test-inductor_timm_perf-1-6-linux.aws.a100_{job_id}.zip"
    ci.files[f"/pytorch/pytorch/{JOBS[0].run_id}/1/artifact/{archive}"] = zipped(files)
    logscan.fetch(query="inductor-nightly")
    assert stored("metric", "value") == [("speedup", float(f"{n}.123456")) for n in range(1, 7)]
    assert len(set(stored("backend", "cudagraphs", "dynamic", "extra_args"))) == 6


def test_a_private_repositorys_artifact_on_a_real_gitea(gitea):
    gitea.api("PATCH", "", {"private": True})
    commit = gitea.run(
        "Running", artifacts={"results": zipped({"r.csv": table(3)}), "other": zipped({"r.csv": table(4)})}
    )
    assert logscan.fetch(service="gitea", repo=gitea.name, artifacts="results").gaps == []
    assert stored("test_config", "commit", "value") == [("bench", commit, 3)]


def test_what_a_pattern_refuses_is_archived_and_read_once_the_pattern_is_corrected(ci):
    pattern = "[patterns.took]\nregex = '(?P<model>\\w+) took (?P<value>[\\d,]+)'\n"
    pattern += "unit = 'ms'\ndirection = 'lower'\n"
    Path("logscan.toml").write_text(pattern)
    intercept(ci.storage, r"^/\d+", Response(body=b"2024-01-01T00:00:00.0000000Z load took 12,408\n"))
    upload = add_run(ci, JOBS[0], ("bench", 0, 4, 5))
    upload("results", zipped({"out.txt": "save took 3,500\n"}), 4)
    fetched = logscan.fetch(**ACME)
    assert ["decimal" in gap.reason for gap in fetched.gaps] == [True, True]
    assert (fetched.jobs, fetched.measurements) == (1, 0)
    Path("logscan.toml").write_text(pattern + "decimal = 'point'\n")
    assert stored("model", "value") == [("load", 12408), ("save", 3500)]


def test_a_history_in_an_artifact_is_archived_without_its_authors(ci, store):
    commit = {"id": "a" * 40, "author": {"name": "AUTHOR"}, "timestamp": "2024-01-01T00:00:00Z"}
    run = {"commit": commit, "date": 1704067200000, "tool": "cargo"}
    run["benches"] = [{"name": "sort", "value": 12, "unit": "ns/iter"}]
    history = "window.BENCHMARK_DATA = " + json.dumps({"lastUpdate": 1, "entries": {"Rust": [run]}})
    add_run(ci, JOBS[0], ("bench", 0, 4, 5))("results", zipped({"data.js": history}), 4)
    logscan.fetch(**ACME)
    assert stored("model", "value") == [("sort", 12)]
    archived = b"".join(gzip.decompress(path.read_bytes()) for path in store.rglob("*.gz"))
    assert b"BENCHMARK_DATA" in archived
    assert b"AUTHOR" not in archived


@pytest.mark.parametrize(("later", "measured"), [([], "b" * 40), ([f"  HEAD_SHA: {'c' * 40}"], "c" * 40)])
def test_the_vllm_presets_jobs_have_the_commit_of_the_vllm_that_they_measured(ci, later, measured):
    ci.repo, ci.workflow = "pytorch/pytorch-integration-testing", "vllm-benchmark.yml"
    lines = [
        line
        for repo, commit in ((ci.repo, JOBS[0].commit), ("vllm-project/vllm", "b" * 40))
        for line in (f"Syncing repository: {repo}", "[command]/usr/bin/git log -1 --format=%H", commit)
    ]
    log = "".join(f"2024-01-01T00:00:00.0000000Z {line}\n" for line in [*lines, *later])
    intercept(ci.bucket, "", Response(body=log.encode()))
    add_run(ci, JOBS[0], ("Run vLLM benchmarks (linux.rocm, acme/chat-8b)", 0, 4, 5))
    logscan.fetch(query="vllm-benchmarks")
    assert logscan.open().jobs()["commit"].to_list() == [measured]


@pytest.mark.parametrize(
    ("query", "workflow", "name"),
    [
        (
            "inductor-nightly-h100",
            "inductor-perf-test-nightly-h100.yml",
            "test-periodically / test (inductor_timm_perf_cuda_h100, 1, 7, linux.aws.h100)",
        ),
        ("vllm-benchmarks-nvidia", "vllm-benchmark.yml", "Run vLLM benchmarks (linux.aws.h100) / benchmark"),
    ],
)
def test_the_presets_for_pytorchs_h100s_find_their_jobs(ci, query, workflow, name):
    ci.repo, ci.workflow = "pytorch/pytorch", workflow
    intercept(ci.bucket, "", Response(body=NO_NUMBERS))
    add_run(ci, JOBS[0], (name, 0, 4, 5), ("Build PyTorch and vLLM / build", 0, 4, 5))
    logscan.fetch(query=query)
    assert logscan.open().jobs()["name"].to_list() == [name]
