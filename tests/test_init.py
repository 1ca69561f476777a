"""`init`, on synthetic projects."""

import os
import subprocess
from pathlib import Path

import pytest
import yaml
from action_runner import lint
from stored import write

import logscan
from logscan.commands.init.matrix import expand
from logscan.commands.init.scripts import results_file, runs_a_benchmark
from logscan.commands.init.workflow_yaml import load
from logscan.core.config import load_config

WORKFLOW = """\
on:
  push:
    branches: [main]
env:
  CGO_ENABLED: 0
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - run: go install golang.org/x/perf/cmd/benchstat@latest
      - run: go test ./...
  speed:
    runs-on: ${{ matrix.os }}
    strategy:
      matrix:
        os: [ubuntu-latest, macos-latest]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          cache: false
      - run: go test -bench . ./...
        working-directory: src
        env:
          GOMAXPROCS: 2
      - run: echo done
"""
OLD_ACTION = """\
on: [push, pull_request]
jobs:
  benchmark:
    runs-on: ubuntu-latest
    steps:
      - run: pytest --benchmark-json out.json
      - uses: benchmark-action/github-action-benchmark@v1
        with: {tool: pytest, output-file-path: out.json}
"""
OUTPUT = """\
Collected 3 cases in total 12 ms
case encode: 12.5 ms
case decode: 930 us
llama-8b reached 1,873.8 tokens/s
Finished in 3.2s
"""


def project(**workflows):
    for words in (
        ["init", "-q", "-b", "main"],
        ["remote", "add", "origin", "git@github.com:acme/widgets.git"],
    ):
        subprocess.run(["git", *words], check=True)
    Path(".github/workflows").mkdir(parents=True)
    for name, text in workflows.items():
        write(f".github/workflows/{name}.yml", text)


def written():
    text = Path(".github/workflows/logscan.yml").read_text()
    return text, load(text)


def test_a_workflows_benchmark_gets_a_query_a_gate_and_a_watch(cli):
    project(ci=WORKFLOW, broken="jobs: [")
    done = cli("init", write("go.txt", "BenchmarkEncode-4   1000   1200 ns/op\n"), "--action", "./")
    assert "broken.yml is left out" in done.stderr and "a built-in format" in done.stdout
    (query,) = load_config().queries.values()
    assert (query.repo, query.workflow, query.branch, query.job) == (
        "acme/widgets",
        "ci.yml",
        "main",
        "speed",
    )
    text, workflow = written()
    *setup, gate = workflow["jobs"]["speed-ci"]["steps"]
    assert [step["uses"] for step in setup] == ["actions/checkout@v5", "actions/setup-go@v6"]
    assert gate["env"] == {"GOMAXPROCS": 2} and gate["with"] == {
        "run": "cd src\ngo test -bench . ./...",
        "job": "speed (${{ matrix.os }})",
        "query": "speed-ci",
    }
    assert "push" not in workflow["on"] and workflow["jobs"]["watch"]["steps"][-1]["with"]["watch"] is True
    lint(text)


def test_results_that_never_reach_the_log_are_recorded_on_each_push():
    project(bench=OLD_ACTION)
    done = logscan.init(action="./")
    text, workflow = written()
    assert workflow["jobs"]["benchmark"]["steps"][-1]["with"]["results"] == "out.json"
    assert not done.queries and workflow["on"]["push"] == {"branches": ["main"]}
    assert any("github-action-benchmark" in step for step in done.to_do)
    lint(text)


def test_a_command_that_only_names_a_benchmark_is_none():
    for script in (
        "cargo clippy --benches\ncargo fmt -- benches/sort.rs --check\ncargo bench --no-run",
        'gh api checks -f "title=Benchmarks queued"',
        "ruff check benchmarks && python -m black benchmarks",
        "pytest --ignore benchmarks  # not python bench.py",
        "source .bench/bin/activate; make build-benchmarks",
        "case $KIND in\n  benchmark|perf) LABEL=Benchmarks ;;\nesac",
        "node validate.js 'Sort benchmark'",
        "BENCH_DIR=out",
        "srun -p bench ./train.sh",
        "sudo rm -rf benchmarks",
        "docker run --name bench -v $PWD/bench:/data image make test",
        "ssh bench-host 'df -h'",
        "python scripts/generate_benchmark_matrix.py",
        "vllm serve some/model &",
        "cargo codspeed build",
        "cat <<'END' >note.md\n| Label | Benchmarks |\nEND",
    ):
        assert not runs_a_benchmark(script), script


@pytest.mark.parametrize(
    "script",
    [
        "vllm serve some/model &\nvllm bench serve --model some/model",
        "uv run --with vllm vllm bench latency",
        "srun python bench.py",
        "srun -N 2 --partition gpu --gres=gpu:8 --exclusive build/all_reduce_perf -b 8",
        "salloc -p gpu srun --mpi pmix torchrun benchmarks/train.py",
        "mpirun -np 8 -x NCCL_DEBUG=INFO ./build/all_reduce_perf",
        "accelerate launch --num_processes 2 benchmark.py",
        "docker run --rm --gpus all -e HF_TOKEN vllm/vllm-openai vllm bench throughput",
        "docker run --rm $IMAGE python bench.py",
        'docker exec -t "$NAME" bash -c "cd /src && cargo bench"',
        "apptainer exec --nv image.sif llama-bench -m model.gguf",
        "ssh -p 2222 gpu-box 'cd src && go test -bench . ./...'",
        'bencher run --project widgets "cargo bench"',
        "sudo -E cargo bench",
        "bash -x scripts/run_benchmarks.sh",
    ],
)
def test_a_benchmark_is_found_behind_its_launchers(script):
    assert runs_a_benchmark(script)


def test_the_results_file_is_the_one_that_the_benchmark_writes():
    for script, path in {
        "cd a\ncd build && ./sort_bench > ../out.txt": "a/out.txt",
        'N=1 uv run --frozen pytest --benchmark-json="out.json"': "out.json",
        "taskset -c 0-3 cargo +nightly bench | tee out.txt\nsort out.txt > sorted.txt": None,
        "pytest --benchmark-json $OUT": None,
        "cd ${{ matrix.folder }}\nnpm run bench > out.txt": None,
        "hyperfine 'sleep 1' > /dev/null": None,
    }.items():
        assert runs_a_benchmark(script) and results_file(script) == path, script


def test_no_two_jobs_share_a_history():
    def workflow(**job):
        steps = [{"if": "runner.os == 'Linux'", "run": "cargo bench", "shell": "bash -el {0}"}]
        return yaml.dump({"on": "push", "jobs": {"speed": {"runs-on": "self-hosted", "steps": steps, **job}}})

    project(
        a=workflow(),
        b=workflow(),
        c=workflow(name="C"),
        d=workflow(name="D ${{ matrix.os }}", strategy={"matrix": {"os": ["x", "y"], "size": [1, 2]}}),
        e=workflow(name="E", strategy={"matrix": {"with": [{"cc": "gcc"}, {"cc": "clang"}]}}),
    )
    done = logscan.init(action="./")
    text, written_workflow = written()
    gates = [job["steps"][-1] for name, job in written_workflow["jobs"].items() if name != "watch"]
    assert [(gate["with"]["job"], "query" in gate["with"]) for gate in gates] == [
        ("speed-a", False),
        ("speed-b", False),
        ("C", True),
        ("speed-d (${{ matrix.os }}, ${{ matrix.size }})", False),
        ("E (${{ matrix.with.cc }})", True),
    ]
    assert (gates[0]["if"], gates[0]["with"]["shell"]) == ("runner.os == 'Linux'", "bash -el {0}")
    assert any("skips pull requests from forks" in step for step in done.to_do)
    lint(text)


def test_the_old_actions_file_is_read_where_no_one_step_makes_it():
    step = "run: pytest --benchmark-json out.json"
    project(
        bench=OLD_ACTION.replace(step, "run: cargo bench\n      - run: ./convert out.json"),
        uploads=OLD_ACTION.replace(step, "uses: actions/download-artifact@v4"),
    )
    assert logscan.init(action="./").jobs == ["benchmark in bench.yml"]
    *_, convert, gate = written()[1]["jobs"]["benchmark"]["steps"]
    assert (convert["run"], gate["with"]) == ("./convert out.json", {"results": "out.json"})


@pytest.mark.parametrize("prefix", ["", "2024-05-06T07:00:00.1234567Z "])
def test_an_unknown_format_gets_labels_that_read_it(prefix):
    sample = write("out.log", "".join(f"{prefix}{line}\n" for line in OUTPUT.splitlines()))
    assert logscan.init(sample, run="./bench").samples[0].results == 3
    assert logscan.parse(sample).select("value", "unit", "direction").rows() == [
        (12.5, "ms", "lower"),
        (930, "us", "lower"),
        (1873.8, "tokens/s", "higher"),
    ]
    assert 'label = "case encode"' in Path("logscan.toml").read_text()


def test_nothing_is_overwritten(cli):
    project(ci=WORKFLOW)
    assert [file.state for file in logscan.init(dry_run=True).files] == ["proposed"] * 2
    write("logscan.toml", "# mine\n")
    assert "[queries.speed-ci]" in cli("init").stdout and Path("logscan.toml").read_text() == "# mine\n"
    first = written()
    assert [file.state for file in logscan.init(run="other").files] == ["exists"] * 2 and written() == first


def test_a_project_without_a_benchmark_is_told_what_to_give():
    with pytest.raises(logscan.LogscanError, match="--run"):
        logscan.init()
    assert not Path("logscan.toml").exists()


def one_job(on="push", workflow=(), **job):
    job = {"runs-on": "ubuntu-latest", "steps": [{"run": "cargo bench"}]} | job
    return yaml.dump({"on": on, **dict(workflow), "jobs": {"flags": job}}, sort_keys=False)


def copy_of(text, key="flags-ci"):
    """The job that `init` writes for a project with this one workflow, and what it says."""
    project(ci=text)
    done = logscan.init(action="./")
    text, workflow = written()
    lint(text)
    return workflow["jobs"][key], done


@pytest.mark.parametrize(
    ("matrix", "names"),
    [
        ("{a: [x, y], b: ['', simd]}", ["flags (x)", "flags (x, simd)", "flags (y)", "flags (y, simd)"]),
        (
            "{a: [null, true, 3.10, 010, 1.0]}",
            [f"flags{v}" for v in ("", " (true)", " (3.1)", " (10)", " (1)")],
        ),
        # A row that extends a job leaves its name alone. One that adds a job names it, with the axes first.
        (
            "{a: [x], b: [simd], include: [{a: X, cc: gcc}, {cc: clang, a: c, b: simd}]}",
            ["flags (x, simd)", "flags (c, simd, clang)"],
        ),
        ("{a: [1, 2], b: [p, q], exclude: [{a: '1'}, {a: 2, b: q}]}", ["flags (2, p)"]),
        ("{include: [{a: x, b: y}, {b: z, a: w}]}", ["flags (x, y)", "flags (z, w)"]),
        ("{a: [{cc: gcc, opt: [O2, lto]}]}", ["flags (gcc, O2, lto)"]),
        (f"{{a: [{'x' * 100}]}}", [f"flags ({'x' * 90}..."]),
    ],
)
def test_each_matrix_job_is_given_the_name_that_github_gives_the_original(matrix, names):
    copy, done = copy_of(one_job(strategy={"matrix": "MATRIX"}).replace("MATRIX", matrix))
    given = copy["steps"][-1]["with"]["job"]
    assert [job.fill(given) for job in expand(copy["strategy"]["matrix"])] == names
    assert done.queries == ["flags-ci"]


@pytest.mark.parametrize(
    "job",
    [
        {"strategy": {"matrix": {"a": ["x", ""], "b": ["x", ""]}}},
        {"strategy": {"matrix": {"a": ["x" * 100 + "1", "x" * 100 + "2"]}}},
        {"strategy": {"matrix": {"a": ["x", "y"]}}, "name": "on ${{ github.ref_name }}"},
        {"strategy": {"matrix": {"a": ["x", "y"]}}, "if": "github.event_name == 'pull_request'"},
        {"strategy": {"matrix": {"a": ["x", "y"]}}, "steps": [{"run": "cargo bench"}, {"run": "./bench2"}]},
    ],
)
def test_jobs_whose_logs_would_mislead_record_a_history_each(job):
    copy, done = copy_of(one_job(**job))
    names = [one.fill(copy["steps"][-1]["with"]["job"]) for one in expand(copy["strategy"]["matrix"])]
    assert not done.queries and len(set(names)) == len(expand(job["strategy"]["matrix"]))


def test_a_matrix_keeps_its_other_jobs_and_their_values_when_windows_is_left_out():
    matrix = {"os": ["ubuntu-latest", "windows-latest"], "include": [{"cc": "clang"}]}
    copy, _ = copy_of(one_job(strategy={"matrix": matrix}, **{"runs-on": "${{ matrix.os }}"}))
    row = {"os": "ubuntu-latest", "cc": "clang", "logscan-job": "flags (ubuntu-latest)"}
    assert copy["strategy"]["matrix"] == {"include": [row]}


def test_the_copy_keeps_the_environment_and_permissions_and_shuts_forks_out():
    environment = {"name": "gpu", "url": "${{ steps.later.outputs.url }}"}
    permissions = {"id-token": "write", "packages": "read"}
    copy, _ = copy_of(one_job(workflow={"permissions": permissions}, environment=environment))
    of_action = {"actions": "read", "contents": "read", "pull-requests": "write"}
    assert copy["environment"] == "gpu" and copy["permissions"] == permissions | of_action
    assert copy["if"] == "github.event.pull_request.head.repo.full_name == github.repository"


def test_the_pull_request_is_checked_out_and_only_steps_that_use_git_get_the_token():
    steps = [
        {"uses": "actions/checkout@v5", "with": {"ref": "main", "persist-credentials": True}},
        {"uses": "actions/checkout@v5", "with": {"ref": "v1", "repository": "acme/data", "path": "data"}},
        {"run": "git submodule update --init"},
        {"run": "cargo bench"},
    ]
    own, other, fetch, gate = copy_of(one_job(steps=steps))[0]["steps"]
    assert own["with"] == {"persist-credentials": False} and "env" not in gate
    assert (other["with"]["ref"], other["with"]["persist-credentials"]) == ("v1", False)

    def filled(value):
        return value.replace("${{ github.server_url }}", "https://git.invalid").replace("github.token", "T")

    env = os.environ | {name: filled(str(value)) for name, value in fetch["env"].items()}
    for host, is_given in (("git.invalid", True), ("other.invalid", False)):
        answer = subprocess.run(
            ["git", "credential", "fill"],
            input=f"url=https://{host}/acme/widgets\n",
            env=env | {"GIT_TERMINAL_PROMPT": "0"},
            capture_output=True,
            text=True,
        )
        assert ("password=${{ T }}" in answer.stdout) == is_given


@pytest.mark.parametrize(
    ("uses", "inputs", "command"),
    [
        ("CodSpeedHQ/action@v4", {"run": "pytest --codspeed"}, "pytest --codspeed"),
        (
            "CodSpeedHQ/action@v4",
            {"run": "cargo codspeed run", "working-directory": "a"},
            "cd a\ncargo bench",
        ),
        ("nick-fields/retry@v3", {"command": "go test -bench ."}, "go test -bench ."),
        ("actions-rs/cargo@v1", {"command": "bench", "args": "--all"}, "cargo bench --all"),
    ],
)
def test_a_command_is_taken_out_of_another_actions_inputs(uses, inputs, command):
    script = {"uses": "actions/github-script@v8", "with": {"script": "benchmarks = 1\nbench.start"}}
    copy, done = copy_of(one_job(steps=[script, {"uses": uses, "with": inputs}]))
    assert copy["steps"][-1]["with"] == {"run": command}
    assert any(uses.partition("@")[0] in step for step in done.to_do)


def test_the_jobs_whose_output_it_uses_are_copied_with_the_defaults_of_their_inputs():
    copy, _ = copy_of("""\
on:
  workflow_dispatch:
    inputs:
      sizes: {default: "[1, 2]"}
jobs:
  lint:
    runs-on: ubuntu-latest
    steps: [run: make lint]
  plan:
    runs-on: ubuntu-latest
    outputs:
      sizes: ${{ inputs.sizes }}
    steps: [run: "true"]
  flags:
    needs: [lint, plan]
    runs-on: ubuntu-latest
    services:
      box: {image: some/box, ports: [22:22]}
    strategy:
      matrix:
        size: ${{ fromJSON(needs.plan.outputs.sizes) }}
    steps: [run: cargo bench]
""")
    jobs = written()[1]["jobs"]
    assert list(jobs) == ["flags-ci-plan", "flags-ci", "watch"] and copy["needs"] == ["flags-ci-plan"]
    assert jobs["flags-ci-plan"]["outputs"] == {"sizes": "${{ '[1, 2]' }}"}
    assert copy["services"]["box"]["ports"] == ["22:22"]


def test_a_job_that_needs_a_callers_inputs_is_left_out(cli):
    on = {"workflow_call": {"inputs": {"runner": {"required": True, "type": "string"}}}}
    project(ci=WORKFLOW, shared=one_job(on, **{"runs-on": "${{ inputs.runner }}"}))
    assert "inputs runner have no default" in " ".join(cli("init").stderr.split())
    assert list(written()[1]["jobs"]) == ["speed-ci", "watch"]


@pytest.mark.parametrize(
    ("files", "command", "setup"),
    [
        (["go.mod", "package.json"], "go test -bench .", ["actions/setup-go@v6"]),
        (["setup.py"], "pytest", ["actions/setup-python@v6", "pip install . pytest pytest-benchmark"]),
        (["package.json"], "make bench", ["actions/setup-node@v4", "npm install"]),
        ([], "./bench", []),
    ],
)
def test_a_new_benchmark_gets_its_language_and_a_marked_place_for_the_rest(files, command, setup):
    project()
    for name in files:
        write(name, "")
    logscan.init(run=command, action="./")
    text, workflow = written()
    assert [step.get("uses") or step["run"] for step in workflow["jobs"]["benchmark"]["steps"][1:-1]] == setup
    assert "# Install here whatever else the benchmark needs, and build it.\n      - uses: ./" in text
    lint(text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_workflow_saved_on_windows_is_read(encoding):
    project()
    Path(".github/workflows/ci.yml").write_bytes(WORKFLOW.replace("\n", "\r\n").encode(encoding))
    assert logscan.init().queries == ["speed-ci"]
