"""vLLM, SGLang, llama-bench, trtexec and MLPerf.

recorded/serving is from the real llama-bench, on two tiny random models of 2 and 6 layers, and from the real
MLPerf loadgen, on a system that sleeps; of its detailed logs only the results and their settings are kept.
Everything else is synthetic.
"""

import json
import random
import re
import textwrap
from pathlib import Path

import pytest
import serving_outputs as made
from parsed import identified, stamped
from serving_outputs import llama_table
from serving_rows import RECORDED, read, recorded, results, rows, series

import logscan
from logscan.core.records import Job
from logscan.parsers.files import parse_file

BOTH_FORMS = {
    "vllm serve": made.vllm_serve(),
    "vllm serve at a rate": made.vllm_serve(rate=0.125, concurrency=None),
    "vllm serve with failures": made.vllm_serve(failed=3),
    "vllm latency": made.LATENCY,
    "vllm throughput": made.THROUGHPUT,
    "sglang": made.sglang(),
    "sglang with failures": made.sglang(done=40),
    "sglang offline": made.SGLANG_OFFLINE,
    "llama-bench": (recorded("llama-before.md"), recorded("llama-before.jsonl")),
    **{
        f"loadgen {name}": (recorded(f"loadgen-{name}.txt"), recorded(f"loadgen-{name}-detail.txt"))
        for name in ("offline", "server", "multi")
    },
}
OUTPUTS = {
    **{f"{tool}, {n}": text for tool, forms in BOTH_FORMS.items() for n, text in enumerate(forms)},
    **{name: recorded(name) for name in ("llama-after.json", "llama.csv", "loadgen-single.txt")},
    **{f"sglang, one batch, {n}": text for n, text in enumerate(made.SGLANG_ONE_BATCH)},
    "vllm 0.3": made.VLLM_0_3,
    "trtexec": made.trtexec(),
    "trtexec 7": made.TRTEXEC_7,
    "training": made.training(),
}


@pytest.mark.parametrize("tool", BOTH_FORMS)
def test_text_and_json_give_the_same_series_and_count_once_together(tool):
    text, saved = BOTH_FORMS[tool]
    printed, exact, together = series(text), series(saved), series(f"{text}{saved}\n")
    assert len(printed) == len(exact) == len(rows(f"{text}{saved}\n")) > 0
    for key, value in printed.items():
        (other,) = filter(key.fits, exact)
        (both,) = filter(key.fits, together)
        assert value == pytest.approx(exact[other], abs=0.0051) and together[both] == exact[other]


@pytest.mark.parametrize("name", OUTPUTS)
def test_output_is_read_in_a_ci_log_and_however_it_was_saved(name):
    text = OUTPUTS[name]
    expected = series(text)
    assert expected and read(text).warnings == []
    assert all(row.unit and row.direction for row in rows(text))
    for saved in (
        stamped(f"Building\n{text}\nDone\n"),
        text.replace("\n", "\r\n").encode("utf-16"),
        text.replace("\n", " \n").encode("cp1252"),
        text.encode().decode("cp1252"),
    ):
        assert {key.without(["service"]): value for key, value in series(saved).items()} == expected


@pytest.mark.parametrize("name", OUTPUTS)
def test_output_that_is_cut_off_never_gives_a_wrong_row(name):
    text, rng = OUTPUTS[name], random.Random(0)
    whole = rows(text)
    # Where a cut can shorten a number, and anywhere.
    in_numbers = [digit.end() for digit in re.finditer(r"\d(?=[\d.])", text)]
    for end in rng.sample(in_numbers, min(len(in_numbers), 40)) + rng.sample(range(len(text)), 15):
        for key, value in series(text[:end]).items():
            alike = [row for row in whole if key.fits(row.key_in(Job()))]
            if name == "training" and key.metric == "throughput":  # the median of the steps so far
                assert min(alike[0].samples) <= value <= max(alike[0].samples)
            else:
                assert value in [row.status or row.value for row in alike], (text[:end][-80:], key)


def test_vllm_serve_gives_its_figures_and_what_was_asked():
    text, saved = made.vllm_serve(rate=4.0)
    assert results(text) == {
        "run_status": "pass",
        "failed_requests": 0,
        "request_throughput": 18.75,
        "output_throughput": 2400.25,
        "median_ttft_ms": 41.26,
        "p99.9_ttft_ms": 90.5,
    }
    described = {(row.model, row.params.describe()) for row in rows(text)}
    assert described == {("org/chat-8b", "concurrency=8 input_len=1024 output_len=128 request_rate=4")}
    assert read(saved).jobs[0].job.time.isoformat() == "2026-03-01T12:00:00+00:00"


def test_every_case_of_a_sweep_is_a_series():
    cases = [{}, {"rate": 1.0}, {"concurrency": 64}, {"concurrency": None}, {"inputs": 4096}, {"model": "b"}]
    for form in (0, 1):
        assert len(series("".join(made.vllm_serve(**case)[form] for case in cases))) == 6 * len(cases)


def test_sglang_has_lengths_as_params_and_its_measured_concurrency_is_none():
    params = {row.params.describe() for row in rows(made.sglang()[0])}
    assert params == {"dataset=random input_len=512 output_len=64 request_rate=4"}


def test_one_batch_of_sglang_is_read_without_its_warm_up():
    text, saved = (rows(form) for form in made.SGLANG_ONE_BATCH)
    assert [row.value for row in text] == [row.value for row in saved] == [0.25, 4096, 0.01, 400]
    assert all(a.key_in(Job()).fits(b.key_in(Job())) for a, b in zip(text, saved, strict=True))


def test_vllm_is_read_from_before_it_had_a_table():
    assert results(made.VLLM_0_3) == {
        "run_status": "pass",
        "request_throughput": 11.76,
        "median_ttft_ms": 180.25,
    }


def test_failed_requests_are_a_status():
    assert results(made.vllm_serve(failed=3)[0])["run_status"] == "failed_requests"
    for form in made.vllm_serve(failed=100):
        assert results(form) == {"run_status": "failed_requests", "failed_requests": 100}
    older = re.sub(r"Failed requests.*\n", "", made.vllm_serve(failed=3)[0])
    assert results(older)["failed_requests"] == 3


def test_a_table_is_read_behind_a_prefix_or_a_progress_bar():
    text = made.vllm_serve()[0]
    assert series(re.sub(r"(?m)^(?=.)", "[rank0]: ", text)) == series(text)
    assert series(text.replace("requests\n====", "100%|##| 9/9 [00:01, 8.1it/s]====")) == series(text)


@pytest.mark.parametrize(
    "before",
    [
        "Namespace(input_len=32, output_len=128, batch_size=8, num_iters=30, model='m', "
        "tensor_parallel_size=2)",
        "+ vllm bench latency --model m --input-len 32 --output-len=128 --batch-size 8 -tp 2",
        "Latency command: vllm bench latency --input-len 32 --output-len 128 --batch-size 8\n"
        "INFO 03-01 12:00:00 [core.py:77] Initializing a V1 LLM engine (v0.11.0) with config: model='m', "
        "tensor_parallel_size=2, quantization=None",
    ],
)
def test_latency_takes_its_arguments_from_what_came_before(before):
    first, *_, last = rows(f"{before}\n{made.LATENCY[0]}{made.LATENCY[0]}")
    described = (first.model, first.params.describe(), first.batch_size, first.extra_args)
    assert described == ("m", "input_len=32 output_len=128", 8, "--tensor-parallel-size 2")
    assert (last.model, last.params) == ("vllm-latency", {})


def test_json_without_a_model_is_named_by_the_flag_its_test_or_its_tool():
    names = [{"model": "m"}, {"name": "latency_llama8B_tp1.json"}, {"name": "before.json"}]
    assert [rows(made.LATENCY[1], **given)[0].model for given in names] == [
        "m",
        "llama8B_tp1",
        "vllm-latency",
    ]
    assert rows(made.LATENCY[1])[0].samples == [1, 1.25, 2.25]


def test_llama_bench_states_its_build_and_settings():
    (job,) = read(recorded("llama-before.jsonl")).jobs
    assert (job.job.commit, "Xeon" in job.job.context["cpu"]) == ("3c585b3", True)
    assert job.rows[3].params == {"test": "tg8", "depth": "16", "fa": "1", "threads": "1"}
    assert job.rows[3].samples == json.loads(recorded("llama-before.jsonl").splitlines()[3])["samples_ts"]
    assert series(recorded("llama.csv")).keys() == series(recorded("llama-before.md")).keys()


@pytest.mark.parametrize(
    ("column", "values", "params"),
    [
        ("fa", (-1, 0, 1), ["", "position=2", "fa=1"]),  # 0 was once the default
        ("threads", (4, 8), ["", "position=2"]),
        ("novelty", ("a", "b"), ["", "position=2"]),
        ("ot", ("none", "(up|down)=CPU"), ["", "ot=(up|down)=CPU"]),
    ],
)
def test_what_llama_bench_sweeps_stays_apart(column, values, params):
    assert [row.params.without(["test"]).describe() for row in rows(llama_table(column, *values))] == params


def test_two_builds_in_one_log_are_two_jobs():
    jobs = read(llama_table("fa", 1) + llama_table("fa", 1, build="def5678")).jobs
    assert [(job.job.commit, job.count) for job in jobs] == [("abc1234", 1), ("def5678", 1)]


def test_trtexec_gives_its_summary_for_each_build():
    assert results(made.trtexec()) == {
        "throughput": 950.25,
        "mean_latency_ms": 1.25,
        "median_latency_ms": 1.125,
        "p99_latency_ms": 2.5,
        "run_status": "pass",
    }
    assert series(made.trtexec(options=())) == series(made.trtexec(flags="")) == series(made.trtexec())
    (job,) = read(made.trtexec() + made.trtexec("--int8", ())).jobs
    assert job.job.gpu == "NVIDIA L4"
    described = {(row.model, row.params.describe()) for row in job.rows}
    assert described == {("net", "precision=fp16 shapes=x=8x3"), ("net", "precision=int8")}
    assert results(made.TRTEXEC_7) == {
        "median_latency_ms": 4.5,
        "p99_latency_ms": 5.5,
        "median_enqueue_ms": 0.25,
        "mean_gpu_compute_ms": 3.75,
    }


def test_a_failed_trtexec_is_a_status():
    banner = made.trtexec().splitlines()[0]
    assert results(f"{banner}\n{banner.replace('RUNNING', 'FAILED')}\n") == {"run_status": "failed"}


def test_loadgen_says_whether_its_run_is_valid():
    found = results(recorded("loadgen-server.txt"))
    assert (found["run_status"], found["samples_per_second"], found["p99_latency"]) == (
        "invalid",
        92.46,
        6436968,
    )
    text, detail = (results(recorded(f"loadgen-single{form}.txt")) for form in ("", "-detail"))
    assert (text["run_status"], text["early_stopping_p90"], text["mean_tpot"]) == ("pass", 4189409, 158117)
    assert text == pytest.approx({name: detail[name] for name in text}, abs=0.0051)
    both = recorded("loadgen-offline-detail.txt") + recorded("loadgen-server-detail.txt")
    assert {key.params["scenario"] for key in series(both)} == {"Offline", "Server"}


def test_training_gives_its_time_and_one_ranks_throughput():
    found = {row.metric: row for row in rows(made.training(ranks=("0: ", "1: ")))}
    assert (found["time_to_train"].value, found["throughput"].samples) == (90.5, [901, 902, 903])
    assert (found["throughput"].model, found["throughput"].batch_size) == ("bert", 256)
    assert results(made.training("aborted")) == {"throughput": 902, "run_status": "aborted"}
    twice = rows(made.training() + made.training(start=1_772_400_000))
    assert [row.value for row in twice if row.metric == "time_to_train"] == [90.5, 90.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (made.table(("Successful requests", 5)), "vllm-or-sglang, .* ends before any throughput"),
        (made.table(("Output token throughput (tok/s)", "1,5")), "vllm-or-sglang, .*'1,5'"),
        ("Traffic request rate: inf\nKilled\n", "vllm-or-sglang: .* prints no result"),
        (made.vllm_serve()[1][:-30], "vllm-or-sglang, .* cut off"),
        (llama_table("fa") + "main: error: failed to load model\n", "llama-bench, .* no test's result"),
        (llama_table("fa", "1 | 2"), "llama-bench, .* 7 cells"),
        ("[I] === Performance summary ===\n", "trtexec, .* no throughput"),
        (recorded("loadgen-server.txt").partition("Result is")[0], "mlperf-loadgen, .* whether .* valid"),
        (made.training()[:80] + "\n", "mlperf-training, .* cut off"),
    ],
    ids=lambda text: text[:20],
)
def test_what_cannot_be_read_says_which_format_and_why(text, message):
    assert rows(text) == []
    assert re.search(message, "\n".join(read(text).warnings))


def test_ordinary_output_gives_no_rows():
    text = (
        "Successful requests:   100\nFailed requests:       0\nRequests per second: 52.5\n"
        "Successful requests: 7\nMean TTFT: 12 ms\nBenchmark ...\n"
        "=== Performance summary ===\nThroughput: 12 MB/s\nTensorRT version: 10.3\nModel: x\n"
        '    print(f"Avg latency: {np.mean(latencies)} seconds")\n'
        "  vllm bench serve --model $MODEL\nNamespace(lr=0.1, num_iters=3)\n"
        "50% percentile latency: 1 seconds\n"
        '    print("{s:{c}^{n}}".format(s=" Serving Benchmark Result ", n=50, c="="))\n'
    )
    assert (rows(text), read(text).warnings) == ([], [])


def test_compare_finds_a_recorded_slowdown():
    found = logscan.compare(RECORDED / "llama-before.jsonl", RECORDED / "llama-after.json")
    assert found.finding and all(row.change_pct < -60 for row in found.results)
    found = logscan.compare(RECORDED / "loadgen-offline.txt", RECORDED / "loadgen-offline-slow.txt")
    assert [row.verdict for row in found.results] == ["regression"] * 8 + ["same"]


def test_check_fails_on_one_slow_rate_and_on_failed_requests(cli):
    def write(name, top=3000.0, failed=0):
        runs = (made.vllm_serve(rate=1.0, speed=200.0, failed=failed), made.vllm_serve(speed=top))
        Path(name).write_text("".join(text for text, _ in runs))

    for n in range(12):
        write(f"{100 + n}.log", 3000.0 + n % 5)
    logscan.import_files(".")
    write("slow.txt", top=1200.0)
    write("failing.txt", failed=20)
    bad = [row for row in cli.json("check", "slow.txt", code=1) if row["verdict"] == "regression"]
    assert {row["series"]["params"]["request_rate"] for row in bad} == {"inf"}
    assert "failed_requests" in cli("check", "failing.txt", code=1).stdout


def test_published_samples_hold_their_spot_values(samples):
    listed = json.loads((samples / "formats/manifest.json").read_text())["samples"]
    ours = [one for one in listed if one["file"].startswith(("vllm", "sglang", "llama", "trtexec", "mlperf"))]
    for sample in ours:
        found = rows((samples / "formats" / sample["file"]).read_bytes())
        values = {value for row in found for value in (row.value, *(row.samples or ()))}
        assert {spot["value"] for spot in sample["spot"]} <= values, sample["file"]
    assert ours


@pytest.mark.parametrize("indent", ["", "    "])
def test_unnamed_runs_with_other_lengths_are_not_repetitions(indent):
    tables = (
        made.table(
            ("Successful requests", 10),
            ("Total input tokens", inputs),
            ("Total generated tokens", 4220),
            ("Request throughput (req/s)", "0.25"),
        )
        for inputs in (3701, 7101, 3790)
    )
    parsed = parse_file([textwrap.indent("".join(tables), indent).encode()])
    rows = [row for row in identified(parsed.jobs) if row.metric == "request_throughput"]
    assert [row.params.get("position") for row in rows] == [None, "2", None]
