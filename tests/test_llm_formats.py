"""lm-eval, trtllm-bench, GenAI-Perf, AIPerf, GuideLLM, vLLM's startup and sweeps. All output is synthetic."""

import json
import random
import shutil

import llm_outputs as made
import pytest
from parsed import parse, stamped
from serving_outputs import vllm_serve
from serving_rows import read, results, rows, series

import logscan
from logscan.analysis.gates.judgement import FINDINGS

ENGINE = (
    "Initializing a V1 LLM engine (v0.36.0) with config: model='org/chat-8b', compilation_config={}\n".format
)


def cases(text, metric, **options):
    return {row.params.describe(): row.value for row in rows(text, **options) if row.metric == metric}


@pytest.mark.parametrize("tool", made.BOTH_FORMS)
def test_text_and_json_give_the_same_series_and_count_once_together(tool):
    text, saved = made.BOTH_FORMS[tool]
    printed, exact = series(text), series(f"{saved}\n", model=rows(text)[0].model)
    assert len(printed) == len(exact) == len(rows(f"{text}{saved}\n")) > 0
    for key, value in printed.items():
        (other,) = filter(key.fits, exact)
        assert value == pytest.approx(exact[other], abs=0.05)


@pytest.mark.parametrize("name", made.OUTPUTS)
def test_output_is_read_in_a_ci_log_and_however_it_was_saved(name):
    text = made.OUTPUTS[name] + "\n"
    expected = series(text)
    assert expected and read(text).warnings == []
    assert all(row.unit and bool(row.direction) != row.metric.endswith("_stderr") for row in rows(text))
    for saved in (stamped(f"Building\n{text}Done\n"), text.replace("\n", " \r\n").encode("utf-16")):
        assert {key.without(["service"]): value for key, value in series(saved).items()} == expected


@pytest.mark.parametrize("name", made.OUTPUTS)
def test_output_that_is_cut_off_never_gives_a_wrong_value(name):
    text = made.OUTPUTS[name]
    whole = {(row.metric, row.status or row.value) for row in rows(text + "\n")}
    for end in random.Random(name).sample(range(len(text)), 40):
        found = {(row.metric, row.status or row.value) for job in parse(text[:end]).jobs for row in job.rows}
        assert found <= whole, text[:end][-80:]


def test_lm_eval_gives_each_task_and_filter_with_its_standard_error():
    text = made.LM_EVAL[0]
    assert cases(text, "exact_match_stderr") == {
        "filter=loose-match limit=250 n_shot=5 task=sums": 0.0108,
        "filter=strict-match limit=250 n_shot=5 task=sums": 0.0119,
    }
    assert cases(text, "acc") == {
        "limit=250 task=quiz": 0.6104,
        "group=quiz limit=250 n_shot=5 task=other": 0.5813,
        "limit=250 task=hard_quiz": 0.3307,
        "group=hard_quiz limit=250 n_shot=5 task=other": 0.3022,
    }
    assert {(row.model, row.direction) for row in rows(text) if row.metric == "word_perplexity"} == {
        ("acme/otter-7b", "lower")
    }


def test_lm_evals_first_table_and_a_model_that_only_the_table_before_names():
    old = "|Task|Version| Metric |Value |   |Stderr|\n|---|\n|sums|0|accuracy|0.41|±|0.02|\n"
    found = [(row.model, row.metric, row.value) for row in rows(made.LM_EVAL[0] + old)]
    assert found[-2:] == [("lm-eval", "acc", 0.41), ("lm-eval", "acc_stderr", 0.02)]


def test_trtllm_bench_gives_each_percentile_to_its_own_latency():
    assert results(made.trtllm()[0]) == {
        "output_throughput": 5120.2512,
        "output_throughput_per_user": 61.2045,
        "mean_ttft_ms": 40.125,
        "median_ttft_ms": 38.5107,
        "p99_ttft_ms": 92.7514,
        "p99_e2el_ms": 4410.3312,
    }


def test_aiperf_joins_wrapped_names_and_commands_and_counts_its_errors():
    text = made.aiperf(failed=3)[0]
    assert results(text) == {
        "run_status": "failed_requests",
        "failed_requests": 3,
        "mean_ttft_ms": 18.26,
        "p99_ttft_ms": 68.82,
        "mean_e2el_ms": 1487.3,
        "p99_e2el_ms": 1715.99,
        "output_throughput_per_user": 89.23,
        "output_throughput": 1944.03,
        "request_throughput": 5.54,
    }
    assert cases(text, "output_throughput") == {"concurrency=8 input_len=550 request_rate=inf": 1944.03}
    none_done = text[: text.index("   NVIDIA")] + text[text.index("CLI") :]
    assert results(none_done) == {"run_status": "failed_requests", "failed_requests": 3}


def test_a_number_that_a_narrow_table_cuts_short_is_skipped_with_a_warning():
    text = made.genai_perf()[0].replace("1,944.03", "1,94…")
    assert "output_throughput" not in results(text) and "COLUMNS" in read(text).warnings[0]


@pytest.mark.parametrize("make", [made.trtllm, made.genai_perf, made.aiperf])
def test_a_sweep_is_named_by_its_concurrency_and_repetitions_share_a_name(make):
    found = rows("".join(make(*case)[0] for case in [(1, 100), (64, 900), (64, 910)]))
    named = [(row.params["concurrency"], row.value) for row in found if row.metric == "output_throughput"]
    assert named == [("1", 100), ("64", 900), ("64", 910)]
    assert not any("position" in row.params for row in found)


@pytest.mark.parametrize("make", [made.trtllm, made.genai_perf])
def test_runs_that_do_not_state_their_load_are_not_merged(make):
    assert list(cases(make(None, 100)[0] + make(None, 900)[0], "output_throughput").values()) == [100, 900]


def test_guidellm_names_a_run_by_what_was_asked_and_never_by_a_sweeps_measured_rate():
    def named(*strategies):
        return list(cases(made.guidellm(*strategies)[0], "output_throughput"))

    assert named("concurrent@1", "concurrent@8") == [f"concurrency={n} strategy=concurrent" for n in (1, 8)]
    assert named("concurrent", "concurrent") == ["strategy=concurrent", "position=2 strategy=concurrent"]
    assert named("poisson@4.00") == ["request_rate=4 strategy=poisson"]
    sweeps = [named("synchronous", "throughput", f"constant@{rate}") for rate in ("1.52", "1.61")]
    assert sweeps[0] == sweeps[1] and sweeps[0][2] == "strategy=constant sweep_step=1"
    twice = rows(made.guidellm()[0] + made.guidellm("concurrent@1")[0].partition("\n")[2])
    assert [row.value for row in twice if row.metric == "output_throughput"] == [140.6, 240.6, 140.6]


def test_guidellms_older_table_has_seconds_under_ms():
    assert results(made.GUIDELLM_0_3) == {
        "run_status": "pass",
        "failed_requests": 0,
        "request_throughput": 3.95,
        "output_throughput": 505.6,
        "mean_e2el": 0.64,
        "p99_e2el": 0.69,
    }
    assert {row.unit for row in rows(made.GUIDELLM_0_3) if "e2el" in row.metric} == {"s"}


def test_sglangs_warm_up_batch_and_vllms_unmeasured_times_give_no_rows():
    assert cases(made.SGLANG_SERVER[0], "latency") == {"input_len=1024 output_len=128": 3.74}
    assert results(made.STARTUP[0]) == {
        "mean_cold_startup_time": 61.2,
        "mean_cold_compilation_time": 20.1,
        "p90_cold_startup_time": 62.04,
        "mean_warm_startup_time": 19.51,
    }


def test_a_sweeps_log_names_each_server_as_its_json_does_and_skips_the_warm_up():
    def server(size):
        runs = (
            f"Benchmark overrides: {{'max-concurrency': 8}}\nRun Number: {n}\n"
            f"{vllm_serve(speed=size * (n + 2))[0]}[END BENCHMARK]\n"
            for n in (-1, 0)
        )
        return f"Server overrides: {{'max_num_seqs': {size}}}\n{''.join(runs)}[END SERVER]\n"

    found = rows(server(16) + server(256) + vllm_serve(speed=7)[0].replace("chat-8b", "other"))
    assert [(row.tag, row.value) for row in found if row.metric == "output_throughput"] == [
        ("max_num_seqs=16", 32),
        ("max_num_seqs=256", 512),
        (None, 7),
    ]


@pytest.mark.parametrize("packed", [False, True])
def test_a_sweeps_folder_counts_each_measured_run_once(tmp_path, packed):
    folder = tmp_path / "sweep" / "SERVE--max_num_seqs=64"
    folder.mkdir(parents=True)
    runs = [
        json.loads(vllm_serve(speed=1000 + n)[1])
        | {"date": f"20260301-120{n + 1}00", "run_number": n, "max_num_seqs": 64}
        for n in range(-1, 3)
    ]
    for name, content in zip(
        ("warmup", "run=0", "run=1", "run=2", "summary"), [*runs, runs[1:]], strict=True
    ):
        (folder / f"{name}.json").write_text(json.dumps(content))
    (folder.parent / "summary.csv").write_text("model,output_throughput\norg/chat-8b,1000\n")
    given = shutil.make_archive(tmp_path / "sweep", "zip", folder.parent) if packed else folder.parent
    logscan.import_files([given], store=tmp_path / "store")
    stored = logscan.open(tmp_path / "store").measurements().filter(metric="output_throughput")
    assert sorted(stored["value"]) == [1000, 1001, 1002]


def test_ways_of_compiling_one_case_stay_apart():
    ways = {"": "'inductor'", "_eager": "'eager'"}
    engines = [
        ENGINE(f"{{'backend': {backend}, 'cache_dir': '/{id(backend)}'}}") for backend in ways.values()
    ]
    unnamed = "".join(engine + vllm_serve()[0] for engine in engines)
    assert len(cases(unnamed, "output_throughput")) == 2

    names = [f"serving_chat_tp1{way}_qps_4_concurrency_8.json" for way in ways]
    records = [
        {
            "benchmark": {"name": "vLLM benchmark", "extra_info": {"args": {"result_filename": name}}},
            "model": {"name": "org/chat-8b"},
            "metric": {"name": "mean_ttft_ms", "benchmark_values": [20]},
        }
        for name in names
    ]
    for text in (json.dumps(records), "".join(vllm_serve(result_filename=name)[0] for name in names)):
        assert {row.tag for row in rows(text)} == {"chat_tp1", "chat_tp1_eager"}


def test_a_fall_in_a_score_fails_the_gate_and_its_standard_error_is_never_judged(tmp_path):
    def night(name, score, error):
        text = made.LM_EVAL[0].replace("0.8112", f"{score:.4f}").replace("0.0108", f"{error:.4f}")
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    chance, store = random.Random(0), logscan.open(tmp_path / "store")
    store.import_files([night(f"2026-03-{n}.log", chance.gauss(0.81, 0.003), 0.0108) for n in range(10, 25)])
    for run, expected in (
        (night("wider.log", 0.81, 0.0308), []),
        (night("worse.log", 0.7, 0.0108), ["exact_match"]),
    ):
        assert [one.metric for one in store.check(run) if one.verdict in FINDINGS] == expected
