"""The real worker, on the CPU."""

import ast
import os
import signal
import subprocess
import venv
from pathlib import Path

import pytest
from rerun_support import define_factory, has_ended, wait_for, write_history, written_pid

from logscan.rerun.pytorch.worker_runs import WORKER

EAGER = ("--device", "cpu", "--backend", "none")
SLEEPER = """
class Sleeper(torch.nn.Module):
    def forward(self, x):
        start = time.time()
        time.sleep(float(os.environ["SECONDS"]))
        with open("steps", "a") as steps:
            print(os.getpid(), start, time.time(), file=steps)

def build():
    return Sleeper(), torch.ones(1)
"""
# Registers two backends: one that fails, and one that computes something else.
BAD_BACKENDS = """
@torch._dynamo.register_backend
def failing(graph, inputs):
    raise ValueError("cannot lower this")

@torch._dynamo.register_backend
def wrong(graph, inputs):
    return lambda *arguments: [output * 1.01 for output in graph(*arguments)]

def build(batch_size=4):
    return torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Dropout()), torch.randn(batch_size, 8)
"""


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


def test_a_job_is_run_compiled_against_eager_and_set_beside_ci(cli):
    job = write_history("maml_omniglot")[-1]
    cli("import", "logs")
    options = "--device cpu --dtype float32 --backend eager --dynamic batch --rounds 3 --replicates 1"
    result = cli.json("reproduce", job.job_id, *options.split())
    [replicate] = result["replicates"]
    assert replicate["speedup"] == pytest.approx(replicate["eager_ms"] / replicate["compiled_ms"])
    assert (
        min(replicate["compile_time_s"], replicate["cpu_peak_mem_gb"], replicate["counters"]["unique_graphs"])
        > 0
    )
    assert (result["verdict"], result["ci"]["value"]) == ("not-comparable", job.speedup)
    assert {"device", "torch", "dtype", "backend"} <= {d["field"] for d in result["differences"]}


def test_a_planted_slowdown_is_confirmed_by_fresh_processes_that_never_overlap(cli):
    define_factory("sleeper", SLEEPER)
    sides = ("--env", "SECONDS=0.06", "--baseline", "env.SECONDS=0.02")
    result = cli.json("reproduce", "sleeper", *EAGER, *sides, "--rounds", 3)
    assert result["verdict"] == "confirmed"
    steps = [line.split()[0] for line in Path("steps").read_text().splitlines()]
    turns = [pid for n, pid in enumerate(steps) if n == 0 or pid != steps[n - 1]]
    assert len(turns) == len(set(turns)) == 2 * len(result["replicates"])
    assert not Path("__pycache__").exists()


@pytest.mark.parametrize(("backend", "status"), [("aot_eager", "pass"), ("wrong", "fail_accuracy")])
def test_compiled_results_are_held_against_eager_ones(cli, backend, status):
    define_factory("small", BAD_BACKENDS, mode="train")
    options = ("--device", "cpu", "--backend", backend, "--metric", "accuracy", "--replicates", 1)
    assert cli.json("reproduce", "small", *options)["replicates"][0]["accuracy"] == status


def test_a_compile_error_is_named(cli):
    define_factory("small", BAD_BACKENDS)
    done = cli("reproduce", "small", "--device", "cpu", "--backend", "failing", "--replicates", 1, code=3)
    assert "failed to compile" in done.stderr
    assert "cannot lower this" in done.stderr


@pytest.mark.parametrize(
    ("body", "message", "code"),
    [
        ("torch.empty(2**60, dtype=torch.int8)", "ran out of memory. Try a smaller --batch-size", 3),
        ("os.abort()", "signal 6", 3),
        ("return 7", "must return (module, inputs)", 2),
    ],
)
def test_a_failing_factory_ends_in_a_clear_message(cli, body, message, code):
    define_factory("broken", f"def build(): {body}")
    assert message in cli("reproduce", "broken", *EAGER, "--replicates", 1, code=code).stderr


def test_only_compile_time_gets_an_empty_cache_for_each_replicate(cli):
    report = 'echo $TORCHINDUCTOR_CACHE_DIR >> caches; echo "m speedup=1.500x, compile=30.000s"'
    Path("logscan.toml").write_text(f"[models.m]\ncommand = '{report}'\n")
    for metric in ("speedup", "compile_time_s"):
        cli(
            "reproduce", "m", "--metric", metric, "--replicates", 2, env={"TORCHINDUCTOR_CACHE_DIR": "shared"}
        )
    caches = Path("caches").read_text().split()
    assert caches[:2] == ["shared", "shared"]
    assert len(set(caches)) == 3


def test_no_gpu_offers_the_cpu(cli):
    options = ("--backend", "none", "--replicates", 1)
    done = cli("reproduce", "maml_omniglot", *options, env={"CUDA_VISIBLE_DEVICES": ""}, code=2)
    assert "--device cpu" in done.stderr


def test_no_torch_gives_the_install_command_for_that_interpreter(cli):
    venv.create("bare", symlinks=True)
    done = cli("reproduce", "hf_Bert", "--python", "bare/bin/python", code=2)
    assert f"{Path.cwd()}/bare/bin/python -m pip install torch transformers" in done.stderr
    cli("reproduce", "hf_Bert", "--python", "bare/bin/python", "--exit-code", code=125)
    cli("reproduce", "hf_Bert", "--python", "absent/python", "--exit-code", code=128)


@pytest.mark.parametrize("kind", ["factory", "command"])
def test_a_replicate_does_not_outlive_a_parent_killed_outright(kind):
    define_factory(
        "stuck", "def build(): print(os.getpid(), file=open('pid', 'w'), flush=True); time.sleep(600)"
    )
    if kind == "command":
        Path("logscan.toml").write_text("[models.stuck]\ncommand = 'sleep 600 & echo $! > pid; wait'\n")
    command = ["logscan", "reproduce", "stuck", *(EAGER if kind == "factory" else ()), "--replicates", "1"]
    with subprocess.Popen(command, env={**os.environ, "TMPDIR": str(Path.cwd())}) as logscan:
        worker = written_pid("pid")
        logscan.send_signal(signal.SIGKILL)
    wait_for(lambda: has_ended(worker))


def test_the_worker_is_python_3_8_and_imports_nothing_from_logscan():
    for file in WORKER.parent.glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(), feature_version=(3, 8))):
            if isinstance(node, ast.ImportFrom):
                assert node.level <= 1
                assert not (node.module or "").startswith("logscan")
            if isinstance(node, ast.Import):
                assert not any(alias.name.startswith("logscan") for alias in node.names)
