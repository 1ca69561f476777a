"""Which benchmark a re-run is about, and the printed commands that choose one. The data is synthetic."""

import shlex
import subprocess
from pathlib import Path

import pytest
from rerun_support import define

import logscan
from logscan.rerun import trials
from logscan.rerun.command_runs import expand
from logscan.rerun.sides import Replicate

HOSTILE = "a b'c\"d $(touch ran) `touch ran` $HOME; * \\"


def write_table(variants, columns):
    """Twenty jobs of each variant, with a spike in the tenth."""
    lines = [f"job_id,time,model,metric,value,{columns}"]
    for n in range(20):
        for level, (model, cells) in enumerate(variants, 1):
            value = 10 * level * (1 + n % 3 / 1000) * (1.5 if n == 10 else 1)
            lines.append(f"{1000 + n},2026-01-{n + 1:02},{model},latency_ms,{value},{cells}")
    Path("table.csv").write_text("\n".join(lines))


def commands_for(model, **options):
    return [point.command for one in logscan.stats(model, **options) for point in one.suspicious]


def test_each_printed_command_plans_its_own_variant(cli):
    write_table([("hf_Bert", "eval,"), ("hf_Bert", "eval,int8"), ("hf_Bert", "train,")], "mode,tag")
    logscan.import_files(["table.csv"], store="my store")
    plans = [cli.json(*shlex.split(text)[1:], "--plan") for text in commands_for("hf_Bert", store="my store")]
    found = sorted((plan["mode"], plan["not_honoured"]) for plan in plans)
    assert found == [("eval", []), ("eval", ["int8"]), ("train", [])]
    [narrowed] = commands_for("hf_Bert", store="my store", where={"tag": "int8"})
    assert "--where tag=int8" in narrowed
    with pytest.raises(
        logscan.LogscanError, match=r"no result of job 1010 meets --where tag=int4.*eval int8"
    ):
        logscan.reproduce(1010, where={"tag": "int4"}, plan=True, store="my store")


def test_a_run_without_the_jobs_variant_does_not_refute_its_change(monkeypatch):
    write_table([("hf_Bert", "eval,"), ("hf_Bert", "eval,int8")], "mode,tag")
    logscan.import_files(["table.csv"])
    steady = Replicate(compiled_ms=10.0)
    monkeypatch.setattr(trials, "measure", lambda _, n, __: ((side, steady) for side in (0, 1) * n))
    verdicts = [logscan.reproduce(1010, where={"tag": tag}, baseline={}).verdict for tag in ("", "int8")]
    assert verdicts == ["not-reproduced", "not-comparable"]


def test_a_case_that_only_a_command_could_choose_is_listed_as_not_honoured():
    write_table([("hf_Bert", "128"), ("hf_Bert", "512")], "length")
    logscan.import_files(["table.csv"])
    assert logscan.reproduce(1010, where={"length": "512"}, plan=True).not_honoured == ("length=512",)


def test_the_next_step_after_a_piped_log_says_to_pipe_it_again(cli):
    define("toy", command="echo cuda eval toy 1.500x")
    log = "cuda eval toy 1.400x\n"
    step, reminder = cli.json("reproduce", "-", "--replicates", 1, stdin=log)["next_steps"]
    verb, *words = shlex.split(step["commands"][0])[1:]
    assert "pipe it" in reminder["purpose"] and "stored run" in cli(verb, "--plan", *words, stdin=log).stdout


def test_changes_offers_the_first_job_after_a_regression(cli):
    rows = (
        f"{1000 + n},2026-01-{n + 1:02},hf_Bert,latency_ms,{10 + n % 3 / 100 + (n > 14)}" for n in range(30)
    )
    Path("table.csv").write_text("\n".join(["job_id,time,model,metric,value", *rows]))
    logscan.import_files(["table.csv"])
    assert "logscan reproduce 1015 --model hf_Bert --metric latency_ms\n" in cli("changes").stdout


def test_a_series_that_nothing_can_run_gets_advice_in_place_of_a_command():
    write_table([("test_sort", "eval")], "mode")
    logscan.import_files(["table.csv"])
    [advice] = commands_for("test_sort")
    assert advice.startswith("# ") and "run under [benchmark]" in advice
    define('"test_*"', command="true")
    assert commands_for("test_sort") == ["logscan reproduce 1010 --model test_sort --metric latency_ms"]


def test_one_entry_runs_a_whole_suite_and_never_takes_another_benchmarks_number():
    define('"test_*"', command="echo cuda eval {model} 1.500x")
    define('"test_wrong_*"', command="echo cuda eval test_other 9.000x")
    assert logscan.reproduce("test_sort", replicates=1).replicates[0].speedup == 1.5
    with pytest.raises(logscan.IncompleteError, match="the parsers read: test_other"):
        logscan.reproduce("test_wrong_name", replicates=1)


def test_where_picks_one_of_the_cases_that_a_command_prints():
    define("both", command="echo cuda train both 1.100x; echo cuda eval both 3.000x")
    assert logscan.reproduce("both", where={"mode": "eval"}, replicates=1).replicates[0].speedup == 3
    with pytest.raises(logscan.LogscanError, match="or give --mode eval"):
        logscan.reproduce("hf_Bert", where={"mode": "eval"}, plan=True)


@pytest.mark.parametrize(
    "command",
    [
        "printf %s {model}:{params.n}",
        'printf %s "{model}:{params.n}"',
        "printf %s '{model}:{params.n}'",
        'printf %s "$(printf %s {model}):"{params.n}$1${model}',
        ": \\' \"'\" '\\'; printf %s {model}:{params.n}",
        ["printf", "%s", "{model}:{params.n}"],
    ],
)
def test_a_name_from_a_log_reaches_a_command_as_text(command):
    printed = subprocess.run(expand(command, HOSTILE, {"n": "-1"}), capture_output=True, text=True).stdout
    assert printed == f"{HOSTILE}:-1" and not Path("ran").exists()
    with pytest.raises(logscan.LogscanError, match="could take for an option"):
        expand(command, "--delete", {})


def test_nameless_lines_are_read_under_the_given_name():
    Path("run.log").write_text("took 12.500 ms\n")
    Path("logscan.toml").write_text(
        "[patterns.latency_ms]\nregex = 'took (?P<value>[0-9.]+) ms'\nunit = 'ms'\ndirection = 'lower'"
    )
    assert logscan.reproduce("run.log", model="resnet18", plan=True).metric == "latency_ms"
    with pytest.raises(logscan.LogscanError, match="add --model NAME"):
        logscan.reproduce("run.log", plan=True)


def test_the_cpu_does_not_refute_a_gpus_change(monkeypatch):
    write_table([("hf_Bert", "eval,cuda")], "mode,device")
    logscan.import_files(["table.csv"])
    steady = Replicate(compiled_ms=10.0)
    monkeypatch.setattr(trials, "measure", lambda _, n, __: ((side, steady) for side in (0, 1) * n))
    found = logscan.reproduce(1010, device="cpu", baseline={})
    assert found.verdict == "not-comparable" and "device (cuda)" in found.reason
