"""`init`, on synthetic projects."""

import subprocess
from pathlib import Path

import pytest
import yaml
from action_runner import lint
from stored import write

import logscan
from logscan.api.adopt.scripts import results_file, runs_a_benchmark
from logscan.api.adopt.workflows import Yaml12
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
    return text, yaml.load(text, Yaml12)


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
        "cat <<'END' >note.md\n| Label | Benchmarks |\nEND",
    ):
        assert not runs_a_benchmark(script), script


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
    assert any("forks' code on your own runner" in step for step in done.to_do)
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
def test_an_unknown_format_gets_patterns_that_read_it(prefix):
    sample = write("out.log", "".join(f"{prefix}{line}\n" for line in OUTPUT.splitlines()))
    assert logscan.init(sample, run="./bench").samples[0].results == 3
    assert logscan.parse(sample).select("model", "value", "unit", "direction").rows() == [
        ("encode", 12.5, "ms", "lower"),
        ("decode", 930, "us", "lower"),
        ("llama-8b", 1873.8, "tokens/s", "higher"),
    ]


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
