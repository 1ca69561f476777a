"""The dynamo harness, its CSV and its checkers. Inputs are synthetic, written after the emitters' source."""

import pytest
from parsed import HARNESS, measurements, parse, rows, stamp, stamped

from logscan.core.records import Job
from logscan.parsers.pytorch.harness import STATUSES
from logscan.parsers.pytorch.harness_flags import HarnessCommand, read_command

CHECK = "+ python benchmarks/dynamo/check_perf_csv.py -f out.csv -t 1.4"
CSV = "dev,name,batch_size,speedup"


def header(model, rest="", mode="train"):
    return f"cuda {mode:5} {model:34}  {rest}"


def bare(name, value):
    return f"{name:34} {value}"


def log(*lines):
    return stamped("\n".join(lines))


def test_a_command_states_only_what_it_says():
    command = read_command(
        "taskset -c 0-7 python benchmarks/dynamo/timm_models.py -dcuda --inference --amp --batch_size=8"
        " --dynamic-batch-only --dynamic-shapes --tag 'a b' --new 3 2>&1 | tee --append x"
    )
    assert command.flags[-2:] == (("--tag", "a b"), ("--new", "3"))
    stated = {"suite": "timm_models", "device": "cuda", "mode": "eval", "dtype": "amp", "batch_size": 8}
    assert command == HarnessCommand(**stated, dynamic="batch", tag="a b", flags=command.flags)


@pytest.mark.parametrize(
    "lines",
    [
        [header("a/b-1.5", "1.200x p=0.00")],
        [header("a/b-1.5", "1.200x SAME")],
        [header("a/b-1.5"), "1.100x -> 1.200x [1.091x]"],
        [header("a/b-1.5", "[WARNING] this will pass"), "1.200x p=0.01"],
        [header("a/b-1.5"), "running benchmark: 100%| 30/30 [00:00<00:00, 41.46it/s]1.200x"],
        [header("died") + header("a/b-1.5", "1.200x p=0.00")],
        ["loading model: 0it [00:02, ?it/s]" + header("a/b-1.5"), "1.200x"],
        [header("a/b-1.5"), *["  triton_mm_2 0.0630 ms 100.0%"] * 2000, "1.200x", "1.300x"],
    ],
)
def test_a_speedup_finds_its_model(lines):
    assert rows(log(*lines)) == [("a/b-1.5", "speedup", 1.2)]


@pytest.mark.parametrize("status", STATUSES)
@pytest.mark.parametrize("separator", ["", "\n"])
def test_every_status_is_read(status, separator):
    metric = "run_status" if status in ("ERROR", "TIMEOUT") else "accuracy"
    assert rows(log(header("m", separator + status))) == [("m", metric, status)]


def test_a_performance_runs_failure_is_no_accuracy():
    assert rows(log(f"{HARNESS} --only m", "eager_fail_to_run")) == [("m", "run_status", "eager_fail_to_run")]


@pytest.mark.parametrize(
    "after",
    [
        ["Run failed with return code:  1", "1.500x"],
        ["Segmentation fault (core dumped)", "pass"],
        [HARNESS, "1.500x"],
        ["loading model: 0it [00:00, ?it/s]", "eager_fail_to_run", "TIMEOUT"],
        ["Traceback (most recent call last):", "    pass", "loading model: 0it [00:00, ?it/s]", "1.500x"],
    ],
)
def test_a_model_that_crashed_gets_no_result(after):
    assert rows(log(header("crashed"), *after, header("next"), "2.000x")) == [("next", "speedup", 2)]


def test_a_tag_is_stated_or_known_to_be_absent():
    found = measurements(
        log(header("m", f"{'int8':26} 1.000x"), header("m", "int4"), "1.0x", header("m", "1.0x"))
    )
    assert [m.tag for m in found] == ["int8", "int4", ""]


def key_under(command, *results):
    found = measurements(log(command, header("m"), *(results or ["1.200x"])))
    return found[0].key_in(Job())


@pytest.mark.parametrize(
    "flags",
    [
        *("--amp", "--disable-cudagraphs", "--dynamic-shapes", "--batch-size 8", "--batch-size-file b.txt"),
        *("--freezing", "--inductor-compile-mode max-autotune", "--output inductor_max_autotune_x.csv"),
    ],
)
def test_flags_that_change_the_measurement_make_another_series(flags):
    assert not key_under(HARNESS).fits(key_under(f"{HARNESS} {flags}"))


def test_other_flags_keep_the_series():
    context = "--ci --only m --output /x/y.csv --total-partitions 2 --partition-id 1 --cold-start-latency"
    assert key_under(HARNESS) == key_under(f"{HARNESS} {context}")
    assert key_under(f"{HARNESS} --batch-size-file /a/b") == key_under(f"{HARNESS} --batch-size-file /c/b")


def test_a_traced_inductor_setting_makes_another_series():
    assert key_under(f"+ TORCHINDUCTOR_FREEZING=1\n{HARNESS}").extra_args == "TORCHINDUCTOR_FREEZING=1"


def test_a_warm_starts_first_run_is_another_series():
    runs = [f"Performing {kind}-start run for m\n{header('m', '1.2x')}" for kind in ("cold", "warm")]
    assert [m.extra_args for m in measurements(log(HARNESS, *runs))] == ["--repeat=1", ""]


@pytest.mark.parametrize("command", [HARNESS, "no command"])
def test_compile_times_of_accuracy_and_performance_runs_stay_apart(command):
    performance = key_under(command, "Compilation time: 3.00", "1.200x")
    accuracy = key_under(command.replace("--performance", "--accuracy"), "Compilation time: 3.00", "pass")
    assert performance.metric == "compile_time_s"
    assert not performance.fits(accuracy)


@pytest.mark.parametrize(
    ("in_csv", "checked", "value", "line"),
    [
        ("1.2204", "1.2204", 1.2204, 6),
        ("1.2200", "1.22", 1.22, 6),
        ("1.220412", "speedup=1.220x", 1.220412, 4),
    ],
)
def test_a_number_printed_three_times_is_one_measurement(in_csv, checked, value, line):
    text = log(HARNESS, header("m", "1.220x"), CSV, f"cuda,m,16,{in_csv}", CHECK, bare("m", checked))
    [found] = measurements(text)
    assert (found.value, found.line, f"{found.time:%FT%T}") == (value, line, stamp(line)[:19])
    assert (found.device, found.mode, found.batch_size, found.command) == ("cuda", "train", 16, HARNESS[2:])


def test_every_field_of_the_long_checker_line_merges_with_the_csv():
    text = log(
        f"{CSV},abs_latency,compilation_latency,compression_ratio,eager_peak_mem,dynamo_peak_mem",
        "cuda,m,16,1.500123,20.04,30.000456,0.909091,2.01,2.211",
        bare("m", "speedup=1.500x, latency=20.0 ms/iter, compile=30.000s, mem_ratio=1.10x")
        + " (eager=2.0 GB, dynamo=2.2 GB)",
        "  - m: speedup=1.500x (< 1.600x)",
    )
    assert [value for *_, value in rows(text)] == [1.500123, 20.04, 30.000456, 0.909091, 2.01, 2.211]


def test_repeats_stay_separate_even_when_equal():
    run = [f"{HARNESS} --output out.csv", header("m", "1.212x")]
    shown = ["+ cat out.csv", CSV, "cuda,m,16,1.2122"]
    assert [m.value for m in measurements(log(*run, *shown, *run, *shown, "cuda,m,16,1.2122"))] == [
        1.2122
    ] * 2
    assert len(rows(log(bare("hf_Bert", 1.2122), bare("hf_Bert", 1.2122)))) == 2
    assert len(rows(log(HARNESS, CSV, "cuda,m,1,1.5", f"{HARNESS} --amp", bare("m", 1.5)))) == 2


def test_a_file_shown_later_belongs_to_the_command_that_wrote_it():
    commands = [f"{HARNESS} --{dtype} --output /x/{dtype}.csv" for dtype in ("amp", "float16")]
    [found] = measurements(log(*commands, "+ cat /x/amp.csv", CSV, "cuda,m,16,1.5"))
    assert found.dtype == "amp"


def test_a_failure_printed_three_times_is_one_status():
    text = log(
        header("m"), "Backend dynamo failed in warmup()", CSV, "cuda,m,0,0.0000", CHECK, bare("m", 0.0)
    )
    assert rows(text) == [("m", "run_status", "warmup_failed")]


@pytest.mark.parametrize(
    "text",
    [
        "dev;name;speedup\ncuda;m;1,5",
        "Dev\tName\tSpeedup\ncuda\tm\t1.5",
        '"dev","name","speedup"\n\n"cuda","m","1.5"',
    ],
)
def test_a_resaved_csv_gives_the_same_row(text):
    assert rows(text) == [("m", "speedup", 1.5)]


def test_a_csv_row_that_does_not_fit_is_reported():
    assert parse(f"{CSV}\ncuda,m,16,1,5").warnings == [
        "line 2: skipped, since it does not fit the CSV's header"
    ]


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("hf_Bert", bare("hf_Bert", 1.22)),
        ("hf_Bert", "hf_Bert 1.22"),
        ("resnet50", bare("resnet50", 1.22)),
        ("mine", bare("mine", 1.2201)),
        ("mine", f"{CHECK}\n{bare('mine', 1.22)}"),
    ],
)
@pytest.mark.parametrize("wrap", [str, stamped, lambda text: "812:" + stamped(text)])
def test_the_bare_smoke_line_is_read(name, line, wrap):
    assert rows(wrap(line)) == [(name, "speedup", float(line.split()[-1]))]


@pytest.mark.parametrize(
    "lines",
    [
        [bare("sympy", 1.12)],
        [bare("certifi", 2024.1215), bare("hf_xet", 1.1)],
        [bare("Package", "Version"), "-" * 34 + " -------", bare("nanogpt", 1.1), bare("odd", 0.1234)],
        [bare("nanogpt", 1.1), bare("odd", 0.1234), bare("numpy", "1.21.2")],
        [CHECK, "+ pip list", bare("sympy", 1.12)],
        [f"{HARNESS} --only m", CHECK, bare("sympy", 1.12)],
        ["loss 0.1234", "Python 3.10", "resnet50 0.7613", "+ echo hf_Bert 1.2122"],
        [f"\x1b[36;1m{bare('hf_Bert', 1.2122)}\x1b[0m"],
        ["##[group]Run cat <<E", "cat <<E", bare("hf_Bert", 1.2122), "E", "shell: bash", "##[endgroup]"],
    ],
)
def test_lookalikes_of_the_smoke_line_are_not_read(lines):
    assert rows(log(*lines)) == []
    assert rows(log(*lines, bare("hf_Bert", 1.2122))) == [("hf_Bert", "speedup", 1.2122)]


def test_results_quoted_in_a_steps_inputs_are_not_read():
    line = bare("hf_Bert", 1.2122)
    quoted = f"{line}\n2023-02-03T23:05:19.5738026Z {line}\n"
    text = log("##[group]Run x", "env:", "  PR_BODY: See") + quoted + log("##[endgroup]") + quoted
    assert [m.line for m in measurements(text)] == [7, 8]


@pytest.mark.parametrize("expected", STATUSES)
def test_a_checkers_detail_merges_with_the_harness(expected):
    text = log(
        header("m"), "fail_accuracy", f"{'m':34}  FAIL:     accuracy=fail_accuracy, expected={expected}"
    )
    assert rows(text) == [("m", "accuracy", "fail_accuracy"), ("m", "accuracy_check", "FAIL")]


def test_pass_rows_go_to_the_right_checker():
    accuracy, breaks = (f"+ python check_{name}.py --actual a.csv" for name in ("accuracy", "graph_breaks"))
    row = f"{'m':34}  PASS"
    for lines in (
        [accuracy, row, breaks, row],
        [accuracy, breaks, row, row],
        [row, row, f"{'n':34}  MISSING:"],
    ):
        assert [metric for _, metric, _ in rows(log(*lines))][:2] == ["accuracy_check", "graph_breaks_check"]
    assert rows(log("test_thing   PASS")) == []


def test_the_comparison_table_gives_two_series():
    text = log(
        "  model   backed_ms unbacked_ms     diff", "  a   2.000   2.500  +25.0%", "  b   N/A  3.000   N/A"
    )
    assert [(m.model, m.tag, m.value) for m in measurements(text)] == [
        ("a", "backed", 2),
        ("a", "unbacked", 2.5),
        ("b", "unbacked", 3),
    ]


def test_a_status_with_a_suffix_is_a_status():
    log = "cuda eval  a  int8\npass-sqnr-39.5\ncuda eval  b  fail_accuracy-sqnr-error\ntimeout-minutes\n"
    assert rows(log) == [("a", "accuracy", "pass-sqnr-39.5"), ("b", "accuracy", "fail_accuracy-sqnr-error")]


def test_a_header_without_a_result_is_reported_unless_the_csv_has_it():
    log = "cuda eval  a\nodd_status\ncuda eval  b\ncuda eval  c\npass\ncuda eval  a\npass\n"
    [warning] = parse(log + "dev,name,batch_size,accuracy\ncuda,b,4,fail_to_run\n").warnings
    assert warning.startswith("line 1: no result could be read after the header of a. ")
