"""Serving benchmarks that run several cases: each is a series of its own, in text and in JSON."""

import json
import re
from pathlib import Path

import pytest
import serving_outputs as made
from parsed import measurements, stamped
from serving_outputs import llama_table
from serving_rows import read, recorded, results, rows, series

import logscan
from logscan.core.config import Pattern


def cases(text, *names, **options):
    """These params of each run, in order."""
    runs = {(row.model, row.params): row for row in rows(text, **options)}
    return [tuple(row.params.get(name) for name in names) for row in runs.values()]


def without_arguments(text):
    return text.partition("\n")[2]


def lengths(text):
    (found,) = cases(text, "input_len", "output_len")
    return found


def test_lengths_are_labels_where_they_were_asked_for_and_totals_are_work():
    text, saved = made.vllm_serve(means=(921.3, 115.2))
    assert (lengths(text), lengths(saved)) == (("1024", "128"), (None, None))
    work = {"requests": 100, "input_tokens": 92130, "output_tokens": 11520}
    assert rows(text)[0].work == rows(saved)[0].work == work
    assert lengths(made.vllm_serve(metadata=["input_len=777", "output_len=9"])[1]) == ("777", "9")


WORKLOADS = [(1023, 128), (2047, 128), (1023, 7370.1)]


def write_saved(name, means, date, speed):
    saved = made.vllm_serve(means=means, speed=speed)[1].replace("20260301-120000", date)
    Path(name).write_text(saved)


def throughputs():
    found = logscan.stats("org/chat-8b", metric="output_throughput")
    return sorted((round(one.mean), one.n, one.series.params.get("input_len")) for one in found)


@pytest.mark.parametrize("nights", [1, 3])
def test_json_files_of_other_workloads_stay_apart_as_separate_jobs(store, nights):
    for night in range(1, nights + 1):
        for n, means in enumerate(WORKLOADS, 1):
            write_saved(f"{night}-{n}.json", means, f"2026030{night}-12{n}000", 1000.0 * n)
    logscan.import_files(".")
    assert throughputs() == [(1000 * n, nights, None) for n in (1, 2, 3)]


def test_other_input_is_another_workload_on_any_night_but_less_output_may_be_a_fault(store):
    for night, means in enumerate([(1023, 128), (2047, 128), (1023, 40)], 1):
        write_saved(f"night{night}.json", means, f"2026030{night}-120000", means[0])
    logscan.import_files(".")
    assert throughputs() == [(1023, 2, None), (2047, 1, None)]


def test_json_continues_the_text_whose_work_it_has(store):
    Path("100.log").write_text("".join(made.vllm_serve(inputs=n, speed=n)[0] for n in (1024, 2048)))
    for inputs in (1024, 2048, 4096):
        write_saved(f"in{inputs}.json", (inputs - 1, 128), "20260301-120000", inputs)
    logscan.import_files(".")
    assert throughputs() == [(1024, 2, "1024"), (2048, 2, "2048"), (4096, 1, None)]


def test_json_in_a_log_gains_the_server_of_its_own_run():
    log = "".join(made.engine(tp=tp) + "".join(made.vllm_serve(speed=1000.123 * tp)) for tp in (1, 2))
    found = [
        (row.params["tensor_parallel_size"], row.value)
        for row in rows(log)
        if row.metric == "output_throughput"
    ]
    assert found == [("1", 1000.123), ("2", 2000.246)]


def test_a_patterns_rows_stay_apart_as_the_runs_that_they_replace():
    mine = [Pattern(name="speed", regex=r"^Output token throughput \(tok/s\): +(?P<value>\S+)", model="llm")]
    log = "".join(made.vllm_serve(rate=rate)[0] for rate in (1.0, 4.0, 1.0))
    found = [row.params.get("position") for row in measurements(log, patterns=mine) if row.model == "llm"]
    assert found == [None, "2", None]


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
    assert [(row.model, row.params.get("input_len")) for row in rows(text)[::6]] == [
        ("org/chat-8b", "1024"),
        ("vllm-serve", None),
    ]


def test_what_a_script_echoes_after_a_table_without_a_footer_is_not_part_of_it():
    assert series(made.VLLM_0_3 + "Model: next\nRequest rate: 8\n") == series(made.VLLM_0_3)


def test_the_server_names_the_model_and_tells_runs_apart():
    run = without_arguments(made.vllm_serve()[0])
    text = made.engine(tp=1, draft="small") + run + run + made.engine(tp=2, draft="small") + run
    assert cases(text, "tensor_parallel_size") == [("1",), ("2",)]
    assert {row.model for row in rows(text)} == {"org/chat-8b"}
    assert cases(made.engine() + run + made.engine() + run, "tensor_parallel_size") == [("1",)]
    for doubtful in (
        made.engine("a") + made.engine("b") + run,
        made.engine("a") + made.LATENCY[0] + run,
        run + made.engine("a") + run + made.engine("b"),
    ):
        assert rows(doubtful)[-1].model == "vllm-serve"


def test_a_model_that_the_client_asked_the_server_for_is_the_jsons():
    text, saved = made.vllm_serve()
    text = text.replace("model='org/chat-8b'", "model=None")
    text = text.replace(")\n", ")\nFirst model name: chat, first model id: org/chat-8b\n", 1)
    assert rows(text)[0].model == rows(saved)[0].model


def test_metadata_tells_runs_apart_unless_it_counts_them():
    runs = [
        made.vllm_serve(metadata=[f"tp={tp}", f"run_id={n}", "commit=abc"]) for n, tp in enumerate((1, 1, 2))
    ]
    for form in (0, 1):
        assert cases("".join(run[form] for run in runs), "metadata") == [("tp=1",), ("tp=2",)]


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
    assert results(text).keys() == results(saved.replace("request_throughput", "request_inthroughput")).keys()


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
    text, saved = (rows(form)[0] for form in made.one_batch(*case))
    assert (text.batch_size, text.params, saved.params["input_len"]) == (case[0], {}, str(case[1]))
    assert "input_tokens" in text.work and text.work.items() <= saved.work.items()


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
    assert "--param input_len=32 --param output_len=8" in " ".join(cli("stats", "m").stderr.split())


def test_throughputs_cases_stay_apart():
    def run(flags, inputs=8000, outputs=1000):
        command = f"+ vllm bench throughput --model m {flags}\n" * bool(flags)
        totals = f"Total num prompt tokens:  {inputs}\nTotal num output tokens:  {outputs}\n"
        return command + made.THROUGHPUT[0] + totals

    flags = "--input-len 9 --random-input-len 80 --output-len 10 --max-num-seqs "
    found = cases(run(flags + "8") + run(flags + "64"), "input_len", "output_len", "position")
    assert found == [("80", "10", None), ("80", "10", "2")]
    assert cases(run("") + run("", 1000, 8000), "position") == [(None,), ("2",)]
    longer = made.THROUGHPUT[1].replace("3200.75", "12800.5")
    assert cases(made.THROUGHPUT[1] + longer, "position") == [(None,), ("2",)]


def test_trtexec_runs_of_one_name_differ_by_folder_or_flag():
    def run(folder="a", flags=""):
        return made.trtexec(flags, ()).replace("models/", f"{folder}/1/").replace("net.", "model.")

    assert cases(run() + run("b"), "folder") == [("a",), ("b",)]
    assert cases(run("a/tmpx7k2"), "folder") == [("a",)]
    assert cases(run() + run(flags="--builderOptimizationLevel=5"), "position") == [(None,), ("2",)]
    assert len(cases(run(flags="--exportTimes=1.json") + run(flags="--exportTimes=2.json"))) == 1


def test_loadgens_benchmarks_in_one_log_stay_apart():
    text = recorded("loadgen-offline.txt")
    other = text.replace("performance_sample_count : 64", "performance_sample_count : 1024")
    assert cases(text + other, "performance_sample_count") == [("64",), ("1024",)]
    assert cases(text + recorded("loadgen-offline-slow.txt"), "performance_sample_count") == [("64",)]


def test_a_training_run_that_never_stops_gives_a_warning():
    text = "".join(made.training().splitlines(keepends=True)[:3])
    assert "no run_stop" in read(text).warnings[0]


def test_llama_benchs_changed_settings_are_params_without_a_sweep():
    assert cases(llama_table("lm", "dio"), "lm") == [("dio",)]
    assert cases(llama_table("n_batch", 2048) + llama_table("fa", 0), "position") == [(None,), ("2",)]
