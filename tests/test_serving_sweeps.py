"""Serving benchmarks that run several cases: each is a series of its own, in text and in JSON."""

import json
import re
from pathlib import Path

import pytest
import serving_outputs as made
from parsed import stamped
from serving_outputs import llama_table
from serving_rows import read, recorded, results, rows, series

import logscan


def cases(text, *names, **options):
    """These params of each run, in order."""
    runs = {(row.model, row.params): row for row in rows(text, **options)}
    return [tuple(row.params.get(name) for name in names) for row in runs.values()]


def without_arguments(text):
    return text.partition("\n")[2]


def lengths(text):
    (found,) = cases(text, "input_len", "output_len")
    return found


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ({}, ("1024", "128")),
        ({"means": (1023, 121.37)}, ("1024", "128")),  # some answers end early
        ({"inputs": 1000, "random_output_len": 500, "means": (1000, 488.2)}, ("1000", "500")),
        ({"inputs": 1000, "random_output_len": 1000, "means": (996.26, 1000)}, ("1000", "1000")),
        ({"inputs": 100, "random_output_len": 1900, "means": (99.83, 1900)}, ("100", "1900")),
        ({"dataset_name": "sharegpt", "means": (215.2, 198.4)}, ("~256", "~256")),
        ({"dataset_name": "sharegpt", "sharegpt_output_len": 64, "means": (215.2, 64)}, ("~256", "64")),
        (
            {"inputs": 777, "means": (700.5, 99), "metadata": ["input_len=777", "output_len=128"]},
            ("777", "128"),
        ),
    ],
)
def test_vllms_lengths_are_the_same_params_in_text_and_json(asked, expected):
    text, saved = made.vllm_serve(**asked, save_result=True)
    assert (lengths(text), lengths(saved), read(text).warnings) == (expected, expected, [])


def test_lengths_that_the_json_cannot_show_are_rough_there_and_the_log_says_how_to_join_them():
    text, saved = made.vllm_serve(means=(921.3, 115.2), save_result=True)
    assert (lengths(text), lengths(saved)) == (("1024", "128"), ("~1024", "~128"))
    (warning,) = read(text + text).warnings
    assert "--metadata input_len=1024 output_len=128" in warning
    assert len(rows(text + saved)) == len(rows(text))


def test_a_mean_that_happens_to_be_near_a_number_is_not_taken_for_a_limit():
    for mean in (560.3, 590.7, 655.1):
        assert lengths(made.vllm_serve(means=(2500, mean))[1]) == ("2500", "~512")


def test_files_that_differ_only_in_length_stay_apart_and_where_finds_them(cli):
    for n, means in enumerate([(1023, 128), (2047, 128), (921.3, 115.2), (921.3, 7370.1)]):
        Path(f"{n}.json").write_text(made.vllm_serve(means=means)[1])
    Path("100.log").write_text(made.vllm_serve(speed=2390.0)[0])
    logscan.import_files(".")
    found = cli.json("stats", "--metric", "output_throughput", "--where", "input_len=1024")
    assert [row["n"] for row in found] == [2]
    assert len(cli.json("stats", "--metric", "output_throughput")) == 4


def test_a_run_with_no_request_done_says_that_its_lengths_are_unknown():
    text, saved = made.vllm_serve(failed=100)
    assert (lengths(text), read(text).warnings) == (("1024", "128"), [])
    assert lengths(saved) == (None, None)
    assert "every request failed" in read(saved).warnings[0]


def test_a_sweep_is_read_among_the_servers_lines():
    chatter = '(APIServer pid=7) INFO:     127.0.0.1:5 - "POST /v1/completions HTTP/1.1" 200 OK\n' * 70
    sweep = [
        {"rate": 1.0},
        {"concurrency": 64},
        {"inputs": 4096},
        {"model": "b"},
        {"random_prefix_len": 50},
        {},
    ]
    text = "".join(made.vllm_serve(**case)[0] for case in sweep)
    busy = re.sub(r"(?m)^(?=Burstiness|Failed|Median)", lambda _: chatter, text)
    found = {key.without(["service"]): value for key, value in series(stamped(busy)).items()}
    assert (found, len(found)) == (series(text), 6 * len(sweep))


def test_arguments_name_one_run_of_vllm():
    text = made.vllm_serve()[0] + without_arguments(made.vllm_serve(inputs=4096)[0])
    assert [(row.model, row.params["input_len"]) for row in rows(text)[::6]] == [
        ("org/chat-8b", "1024"),
        ("vllm-serve", "4096"),
    ]


def test_what_a_script_echoes_after_a_table_without_a_footer_is_not_part_of_it():
    assert series(made.VLLM_0_3 + "Model: next\nRequest rate: 8\n") == series(made.VLLM_0_3)


def test_the_server_names_the_model_and_tells_runs_apart():
    run = without_arguments(made.vllm_serve()[0])
    text = made.engine(tp=1, draft="small") + run + run + made.engine(tp=2, draft="small") + run
    assert cases(text, "tensor_parallel_size") == [("1",), ("2",)]
    assert {row.model for row in rows(text)} == {"org/chat-8b"}
    assert cases(made.engine() + run + made.engine() + run, "tensor_parallel_size") == [(None,)]
    for doubtful in (
        made.engine("a") + made.engine("b") + run,
        made.engine("a") + made.LATENCY[0] + run,
        run + made.engine("a") + run + made.engine("b"),
    ):
        assert rows(doubtful)[-1].model == "vllm-serve"


def test_a_model_that_the_client_asked_the_server_for_is_the_jsons():
    text, saved = made.vllm_serve()
    text = text.replace("model='org/chat-8b'", "model=None")
    assert series(
        text.replace(")\n", ")\nFirst model name: chat, first model id: org/chat-8b\n", 1)
    ).keys() == (series(saved).keys())


def test_metadata_tells_runs_apart_unless_it_counts_them():
    runs = [made.vllm_serve(metadata=[f"tp={tp}", f"run_id={n}"]) for n, tp in enumerate((1, 1, 2))]
    for form in (0, 1):
        assert cases("".join(run[form] for run in runs), "tp", "run_id") == [("1", None), ("2", None)]


def test_what_vllms_own_sweep_varied_is_a_tag():
    record = json.loads(made.vllm_serve()[1]) | {"run_number": 0, "max_num_seqs": 32, "random-input-len": 999}
    assert {(row.tag, row.params["input_len"]) for row in rows(json.dumps(record))} == {
        ("max_num_seqs=32", "999")
    }


def test_a_ramp_is_not_an_unlimited_rate():
    text, saved = made.vllm_serve()
    ramp = "Traffic ramp-up strategy: linear.\nWill increase RPS from 1 to 20 RPS over the duration."
    record = json.loads(saved) | {"ramp_up_strategy": "linear", "ramp_up_start_rps": 1, "ramp_up_end_rps": 20}
    for form in (text.replace("Traffic request rate: inf", ramp), json.dumps(record)):
        assert cases(form, "request_rate") == [("linear:1-20",)]


def test_a_server_that_refuses_the_first_request_fails_that_case():
    text = made.vllm_serve()[0]
    error = (
        "ValueError: Initial test run failed - Please make sure benchmark arguments are right. Error: 400\n"
    )
    ((key, status),) = series(text.partition("Traffic")[0] + error).items()
    assert (status, series(text)[key]) == ("failed", "pass")


def test_vllms_other_labels_and_keys_agree():
    text, saved = made.vllm_serve()
    text = text.replace("Median TTFT", "Median E2EL incl. Client Queue").replace(
        "rate: inf", "rate: inf RPS."
    )
    saved = saved.replace("median_ttft", "median_e2el_including_client_queue")
    assert series(text).keys() == series(saved.replace("request_throughput", "request_inthroughput")).keys()


def test_vllm_is_read_from_2023():
    text = (
        "Namespace(backend='vllm', dataset='d.json', num_prompts=9, request_rate=2.0, tokenizer='org/7b')\n"
        "Total time: 4.50 s\nThroughput: 2.00 requests/s\nAverage latency: 1.25 s\n"
        "Average latency per token: 0.01 s\nAverage latency per output token: 0.05 s\n"
    )
    assert results(text) == {
        "request_throughput": 2,
        "mean_latency": 1.25,
        "mean_latency_per_token": 0.01,
        "mean_latency_per_output_token": 0.05,
        "run_status": "pass",
    }
    assert (rows(text)[0].model, cases(text, "request_rate")) == ("org/7b", [("2",)])
    assert rows("Queries: 5\nAverage latency: 1.25 s\n") == []


def test_sglangs_diffusion_benchmark_is_read():
    text = made.table(
        ("Task", "text-to-image"),
        ("Model", "org/painter"),
        ("Request rate", "2.0"),
        ("Successful requests", "18/20"),
        ("Latency P99 (s)", "7.5125"),
    )
    assert results(text) == {"p99_latency": 7.5125, "run_status": "failed_requests", "failed_requests": 2}
    described = {(row.suite, row.model, row.params.describe()) for row in rows(text)}
    assert described == {("sglang", "org/painter", "request_rate=2 task=text-to-image")}
    assert {row.unit for row in rows(text) if row.metric == "p99_latency"} == {"s"}


@pytest.mark.parametrize("case", [(1, 60, 10), (16, 1000, 1), (64, 8192, 16), (4, 333, 200), (1, 65536, 8)])
def test_the_text_of_one_batch_shows_its_size_and_length(case):
    text, saved = (next(iter(series(form))) for form in made.one_batch(*case))
    assert text.fits(saved) and (text.batch_size, text.params) == (case[0], {"input_len": str(case[1])})


def test_offline_results_name_their_model_and_not_its_draft():
    saved = json.dumps({"model_id": "org/chat-8b", **json.loads(made.LATENCY[1])})
    text = made.engine(draft="small") + made.LATENCY[0]
    assert {row.model for row in rows(text) + rows(saved)} == {"org/chat-8b"}


def test_offline_json_continues_the_one_pair_of_lengths_that_was_printed(cli):
    def printed(length):
        return f"+ vllm bench latency --model m --input-len {length} --output-len 8\n" + made.LATENCY[0]

    def counts():
        return sorted(row["n"] for row in cli.json("stats", "m", "--metric", "mean_latency"))

    Path("a.log").write_text(printed(32))
    Path("b.json").write_text(json.dumps({"model_id": "m", **json.loads(made.LATENCY[1])}))
    logscan.import_files(".")
    assert counts() == [2]
    Path("c.log").write_text(printed(64))
    logscan.import_files("c.log")
    assert counts() == [1, 1, 1]
    assert "--param input_len=VALUE --param output_len=VALUE" in " ".join(cli("stats", "m").stderr.split())


def test_throughputs_cases_stay_apart():
    def run(flags, inputs=8000, outputs=1000):
        command = f"+ vllm bench throughput --model m {flags}\n" * bool(flags)
        totals = f"Total num prompt tokens:  {inputs}\nTotal num output tokens:  {outputs}\n"
        return command + made.THROUGHPUT[0] + totals

    flags = "--input-len 9 --random-input-len 80 --output-len 10 --max-num-seqs "
    found = cases(run(flags + "8") + run(flags + "64"), "input_len", "output_len", "max_num_seqs")
    assert found == [("80", "10", "8"), ("80", "10", "64")]
    assert cases(run("") + run("", 1000, 8000), "position") == [("1",), ("2",)]
    longer = made.THROUGHPUT[1].replace("3200.75", "12800.5")
    assert [row.input_shape for row in rows(made.THROUGHPUT[1] + longer)[::2]] == [
        "~256 tokens",
        "~1024 tokens",
    ]


def test_trtexec_runs_of_one_name_differ_by_folder_or_flag():
    def run(folder="a", flags=""):
        return made.trtexec(flags, ()).replace("models/", f"{folder}/1/")

    assert cases(run() + run("b"), "folder", "folder2") == [(None, "a"), (None, "b")]
    assert cases(run() + run(flags="--builderOptimizationLevel=5"), "builderOptimizationLevel") == [
        (None,),
        ("5",),
    ]
    assert len(cases(run(flags="--exportTimes=1.json") + run(flags="--exportTimes=2.json"))) == 1


def test_loadgens_benchmarks_in_one_log_stay_apart():
    text = recorded("loadgen-offline.txt")
    other = text.replace("performance_sample_count : 64", "performance_sample_count : 1024")
    assert cases(text + other, "performance_sample_count") == [("64",), ("1024",)]
    assert cases(text + recorded("loadgen-offline-slow.txt"), "performance_sample_count") == [(None,)]


def test_a_training_run_that_never_stops_gives_a_warning():
    text = "".join(made.training().splitlines(keepends=True)[:3])
    assert "no run_stop" in read(text).warnings[0]


def test_llama_benchs_changed_settings_are_params_without_a_sweep():
    assert cases(llama_table("lm", "dio"), "lm") == [("dio",)]
    assert cases(llama_table("n_batch", 2048) + llama_table("fa", 0), "fa") == [(None,), ("0",)]
