"""Whole re-runs of commands, which print chosen numbers: verdicts, exit codes, faults and advice."""

import json
import os
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from rerun_support import define, define_bench, has_ended, sides, wait_for, write_history, written_pid

STEADY, SLOWER, FASTER, WILD = "100 100.2 99.9", "105.1 105 105.2", "90 90.1 90.2", "90 118 95 110"
# Stands in for PyTorch's harness: it notes its arguments, and prints as the real one does.
HARNESS = """\
import json, sys
json.dump(sys.argv[1:], open("arguments.json", "w"))
print("cuda train yolov3                             1.100x")
open(sys.argv[-1], "w").write("dev,name,batch_size,speedup,abs_latency\\ncuda,yolov3,16,1.100012,20.5\\n")
"""


@pytest.fixture(autouse=True)
def bench(store):
    define_bench()


@pytest.mark.parametrize(
    ("suspect", "verdict", "kind", "code"),
    [
        (SLOWER, "confirmed", "regression", 1),
        (STEADY, "not-reproduced", None, 0),
        (FASTER, "not-reproduced", "improvement", 0),
        (WILD, "inconclusive", None, 125),
    ],
)
def test_verdicts_and_their_exit_codes_for_git_bisect(cli, suspect, verdict, kind, code):
    result = cli.json("reproduce", "bench", *sides(STEADY, suspect), "--exit-code", code=code)
    assert (result["verdict"], result["kind"]) == (verdict, kind)
    assert (len(result["replicates"]) == 15) == (verdict == "inconclusive")


def test_an_inconclusive_run_says_how_many_more_would_settle_it(cli):
    text = " ".join(cli("reproduce", "bench", *sides(STEADY, WILD), "--max-replicates", 4).stdout.split())
    assert "more a side would settle it" in text
    assert "run the same command with --max-replicates" in text


def test_an_improvement_is_confirmed_when_it_is_the_suspected_change(cli):
    result = cli.json("reproduce", "bench", *sides(STEADY, FASTER), "--change", "-10")
    assert (result["verdict"], result["kind"]) == ("confirmed", "improvement")


def test_the_sides_take_turns_to_go_first(cli):
    cli("reproduce", "bench", *sides(STEADY, SLOWER), "--replicates", 4)
    assert "".join(Path("order").read_text().split()) == "ABBAABBA"


def test_a_stored_run_is_a_baseline_and_never_enters_ci_series(cli):
    first = cli.json("reproduce", "bench", "--env", f"LATENCY={STEADY}")
    assert (first["verdict"], len(first["replicates"])) == ("not-comparable", 5)
    [command] = first["next_steps"][0]["commands"]
    again = cli.json(*shlex.split(command)[1:], "--env", f"LATENCY={SLOWER}")
    assert (again["verdict"], again["baseline"]["stored_as"]) == ("confirmed", first["id"])
    cli("stats", "bench", code=2)


def test_a_secret_variable_is_neither_printed_nor_stored(cli, store):
    done = cli("reproduce", "bench", *sides(STEADY, SLOWER), "--env", "HF_TOKEN=hush", "--format", "json")
    alone = cli("reproduce", "bench", "--env", "LATENCY=1", "--env", "HF_TOKEN=hush", "--replicates", 1)
    assert "hush" not in done.stdout + alone.stdout + "".join(p.read_text() for p in store.rglob("local-*"))


def test_a_commands_first_metric_is_judged_in_its_patterns_direction(cli):
    define("server", command=["sh", "-c", "echo served $RATE tokens/s"])
    with Path("logscan.toml").open("a") as file:
        file.write("[patterns.rate]\nregex = 'served (?P<value>\\S+)'\nunit = 't/s'\ndirection = 'higher'\n")
    result = cli.json("reproduce", "server", "--env", "RATE=90", "--baseline", "env.RATE=100")
    assert (result["metric"], result["verdict"], result["kind"]) == ("rate", "confirmed", "regression")


def test_a_commands_variants_are_never_pooled(cli):
    define("both", command="echo cuda train both 1.100x; echo cuda eval both 3.000x")
    assert "more than one mode (eval, train)" in cli("reproduce", "both", code=2).stderr


def test_a_position_holds_all_of_a_tools_repetitions(cli):
    runs = [
        f"+ go test -tags {tag}\npkg: a\nBenchmarkA 9 {time} ns/op\nBenchmarkA 9 {time + 2} ns/op\n"
        for tag, time in (("simd", 10.5), ("plain", 50.5))
    ]
    Path("go.txt").write_text("".join(runs))
    define("BenchmarkA", command="cat go.txt")
    run = cli("reproduce", "BenchmarkA", "--where", "position=2", "--format", "json", code=None)
    assert '"time": 51.5' in run.stdout and '"time": 11.5' not in run.stdout
    assert "printed no" in cli("reproduce", "BenchmarkA", "--where", "position=3", code=3).stderr


def test_a_commands_python_is_the_sides_own_or_an_error(cli):
    define("script", command="python", metric="latency_ms")
    for name, latency in {"python3.8": 100, "python3.9": 110}.items():
        Path(name).write_text(f"#!/bin/sh\nLATENCY={latency} sh bench.sh\n")
        Path(name).chmod(0o755)
    run = "reproduce", "script", "--python", "./python3.9", "--baseline"
    assert cli.json(*run, "python=./python3.8")["verdict"] == "confirmed"
    assert "cannot run the interpreter" in cli(*run, "python=typo/bin/python", code=2).stderr


def test_an_accuracy_that_is_a_score_is_judged_as_a_number(cli):
    define("scored", command="echo top1 $SCORE")
    with Path("logscan.toml").open("a") as file:
        file.write("[patterns.accuracy]\nregex = 'top1 (?P<value>\\S+)'\nunit = '%'\ndirection = 'higher'\n")
    result = cli.json("reproduce", "scored", "--env", "SCORE=81", "--baseline", "env.SCORE=90")
    assert (result["verdict"], result["comparison"]["change_pct"]) == ("confirmed", pytest.approx(-10))


@pytest.mark.parametrize(("latency", "warned"), [("5", True), ("0.02", True), ("5.00", False)])
def test_coarsely_rounded_timings_rule_nothing_out(cli, latency, warned):
    done = cli("reproduce", "bench", *sides(latency, latency), "--format", "json")
    assert ("Print more digits" in done.stderr) == warned
    assert json.loads(done.stdout)["verdict"] == ("inconclusive" if warned else "not-reproduced")


def test_a_large_opposite_change_is_settled_too(cli):
    result = cli.json("reproduce", "bench", *sides("100", "89.5 90 91.5"))
    assert (result["verdict"], result["kind"]) == ("not-reproduced", "improvement")


def test_a_baseline_that_changes_nothing_is_said_to(cli):
    run = "reproduce", "bench", "--env", "LATENCY=100", "--env", "API_KEY=a", "--baseline"
    assert "only the noise" in " ".join(cli(*run, "env.LATENCY=100").stdout.split())
    assert [d["field"] for d in cli.json(*run, "env.API_KEY=b")["side_differences"]] == ["env.API_KEY"]
    assert "is built in" in cli("reproduce", "hf_Bert", "--baseline", "folder=old", "--plan", code=2).stderr


def test_advice_keeps_plain_variables_and_names_hidden_ones(cli):
    variables = "--env", "LATENCY=100", "--env", "MAX_TOKENS=8", "--env", "HF_TOKEN=hush"
    again, reminder = cli.json("reproduce", "bench", *variables, "--replicates", 1)["next_steps"]
    assert "MAX_TOKENS=8" in again["commands"][0]
    assert reminder["purpose"].endswith("the value of HF_TOKEN.")


@pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="needs Linux")
@pytest.mark.parametrize("wrapper", ["timeout 600", "setsid"])
def test_a_hang_leaves_no_process_in_a_group_of_its_own(cli, wrapper):
    define("wrapped", command=f"{wrapper} sh bench.sh; true")
    cli("reproduce", "wrapped", "--env", "LATENCY=hang", "--timeout", 2, code=3)
    wait_for(lambda: has_ended(written_pid("sleeper")), 10)


def test_the_change_in_ci_is_the_one_looked_for(cli):
    job = write_history("gate", last=1.1)[-1]
    cli("import", "logs")
    define("gate", command='echo "cuda train gate ${SPEEDUP}x"')
    result = cli.json("reproduce", job.job_id, "--env", "SPEEDUP=1.900", "--baseline", "env.SPEEDUP=2.000")
    assert result["comparison"]["suspected_pct"] == pytest.approx(-9, abs=0.5)
    assert result["comparison"]["change_pct"] == pytest.approx(-5)
    assert result["verdict"] == "confirmed"
    assert "smaller than the suspected" in result["reason"]


def test_the_harness_gets_the_recovered_flags_and_no_other_text_of_the_log(cli):
    extra = "--training --channels-last --inductor-config x=$(evil)"
    *_, job = write_history("yolov3", last=1.1, edit=lambda text: text.replace("--training", extra))
    cli("import", "logs")
    Path("pytorch/benchmarks/dynamo").mkdir(parents=True)
    Path("pytorch/benchmarks/dynamo/torchbench.py").write_text(HARNESS)
    result = cli.json("reproduce", job.job_id, "--harness", "pytorch", "--replicates", 1)
    assert " ".join(json.loads(Path("arguments.json").read_text())[:-1]) == (
        "--performance --training --float16 --backend inductor --device cuda --only yolov3 --repeat 30 "
        "--batch-size 16 --channels-last --timing --output"
    )
    assert result["plan"]["not_honoured"] == ["--inductor-config x=$(evil)"]
    assert (result["replicates"][0]["speedup"], result["replicates"][0]["compiled_ms"]) == (1.100012, 20.5)
    assert result["verdict"] == "not-comparable"
    assert result["next_steps"][0]["commands"][0].endswith("--harness pytorch --like-ci")


def test_another_user_of_the_gpu_is_warned_of(cli):
    Path("nvidia-smi").write_text(
        '#!/bin/sh\ncase $2 in *apps*) echo 4242;; *) echo "Card, 580.1, 97";; esac\n'
    )
    Path("nvidia-smi").chmod(0o755)
    path = f"{Path.cwd()}{os.pathsep}{os.environ['PATH']}"
    done = cli("reproduce", "bench", "--env", "LATENCY=1", "--replicates", 1, env={"PATH": path})
    assert "something else is using the GPU (process 4242)" in done.stderr


@pytest.mark.parametrize(
    ("fault", "message"), [("crash", "status 7. Its last output:\n  it broke"), ("hang", "--timeout")]
)
def test_a_fault_keeps_the_finished_replicates(cli, store, fault, message):
    done = cli(
        "reproduce", "bench", "--env", f"LATENCY=1 2 {fault}", "--timeout", 3, "--format", "json", code=3
    )
    assert message in done.stderr
    [record] = store.rglob("local-*.json")
    assert (
        len(json.loads(record.read_text())["replicates"]) == len(json.loads(done.stdout)["replicates"]) == 2
    )
    if fault == "hang":
        wait_for(lambda: has_ended(written_pid("sleeper")))


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_keeps_the_finished_replicates_and_leaves_no_process(signal_number):
    command = ["logscan", "reproduce", "bench", "--env", "LATENCY=1 hang", "--format", "json"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as logscan:
        sleeper = written_pid("sleeper")
        logscan.send_signal(signal_number)
        result = json.load(logscan.stdout)
    assert (logscan.returncode, result["stopped"], len(result["replicates"])) == (130, "interrupted", 1)
    wait_for(lambda: has_ended(sleeper))


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["bench", "--env", "LATENCY=crash"], 125),
        (["bench", "--env", "LATENCY=1", "--replicates", "1"], 125),
        (["no_such_model"], 128),
        (["bench", "--no-such-flag"], 128),
        (["bench", "--replicates", "many"], 128),
        (["bench", "--baseline", "dtype=amp"], 128),
        ([], 128),
    ],
)
def test_git_bisect_never_takes_a_failure_for_a_verdict(cli, arguments, code):
    cli("reproduce", "--exit-code", *arguments, code=code)


@pytest.mark.parametrize("format", ["csv", "markdown"])
def test_each_replicate_is_a_row(cli, format):
    text = cli("reproduce", "bench", *sides(STEADY, SLOWER), "--replicates", 3, "--format", format).stdout
    assert sum(line.lstrip("| ").startswith(("baseline", "suspect")) for line in text.splitlines()) == 6
