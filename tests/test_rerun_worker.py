"""The real worker, on the CPU."""

import ast
import json
import os
import signal
import subprocess
import venv
from itertools import groupby
from pathlib import Path

import pytest
from rerun_support import define_factory, has_ended, wait_for, write_history, written_pid

from logscan.core.executors import cores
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
# Records when it is built, traced, compiled and run compiled. With $MEET, tracing waits for a second process.
RECORDED = """
import contextlib, glob

@contextlib.contextmanager
def span(name):
    start = time.time()
    yield
    with open("spans", "a") as spans:
        print(name, os.getpid(), start, time.time(), file=spans)

@torch._dynamo.assume_constant_result
def factor():
    with span("trace"):
        open(f"tracing{os.getpid()}", "w").close()
        while os.getenv("MEET") and len(glob.glob("tracing*")) < 2:
            time.sleep(0.05)
    return 2

@torch._dynamo.register_backend
def recording(graph, inputs):
    with span("backend"):
        time.sleep(0.3)

    def step(*arguments):
        with span("step"):
            time.sleep(0.02)
            return graph(*arguments)

    return step

class Scaled(torch.nn.Module):
    def forward(self, x):
        return x * (factor() if torch.compiler.is_compiling() else 2)

def build():
    with span("build"):
        return Scaled(), torch.ones(1)
"""
SMALL_MACHINE = """
sysconf = os.sysconf
os.sysconf = lambda name: 2**29 // sysconf("SC_PAGE_SIZE") if name == "SC_PHYS_PAGES" else sysconf(name)
"""
ROOM_FOR_ONE = """
import fcntl
memory, build_alone = open("memory", "w"), build

def build():
    try:
        fcntl.flock(memory, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        raise MemoryError from None
    return build_alone()
"""
RECORDING = ("--device", "cpu", "--backend", "recording", "--rounds", 3, "--replicates", 2, "--timeout", 300)
needs_two_cores = pytest.mark.skipif(cores() < 2, reason="one core gets one replicate at a time")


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


def spans(name):
    """Each recorded span of that name, as the process, its start and its end."""
    rows = [line.split() for line in Path("spans").read_text().splitlines()]
    return [(pid, float(start), float(end)) for what, pid, start, end in rows if what == name]


def overlap(some, others):
    return any(a[0] != b[0] and a[1] < b[2] and b[1] < a[2] for a in some for b in others)


def lifetimes(*names):
    """For each process, one span that covers all of those."""
    rows = [span for name in names for span in spans(name)]
    pids = {pid for pid, _, _ in rows}
    return [
        (pid, min(r[1] for r in rows if r[0] == pid), max(r[2] for r in rows if r[0] == pid)) for pid in pids
    ]


@needs_two_cores
def test_replicates_trace_side_by_side_but_use_the_device_and_are_timed_alone(cli):
    define_factory("recorded", RECORDED)
    result = cli.json("reproduce", "recorded", *RECORDING, env={"MEET": "1"})
    assert len({replicate["pid"] for replicate in result["replicates"]}) == 2
    assert overlap(spans("trace"), spans("trace"))
    on_device = spans("build") + spans("backend") + spans("step")
    assert not overlap(on_device, on_device)
    steps = sorted(spans("step"), key=lambda span: span[1])
    timed = steps[-16:]  # for each process, 5 steps to warm up again and 3 rounds
    assert [len(list(group)) for _, group in groupby(timed, key=lambda span: span[0])] == [8, 8]
    assert not overlap(timed, spans("trace"))


@needs_two_cores
def test_a_model_that_fills_half_of_the_memory_is_loaded_once_at_a_time(cli):
    define_factory("recorded", RECORDED + SMALL_MACHINE)
    assert len(cli.json("reproduce", "recorded", *RECORDING)["replicates"]) == 2
    loaded = lifetimes("build", "step")
    assert len(loaded) == 2
    assert not overlap(loaded, loaded)


@needs_two_cores
def test_replicates_that_run_out_of_memory_together_are_run_again_alone(cli):
    define_factory("recorded", RECORDED + ROOM_FOR_ONE)
    done = cli("reproduce", "recorded", *RECORDING, "--format", "json")
    assert "loaded one at a time" in done.stderr
    assert len(json.loads(done.stdout)["replicates"]) == 2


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
