"""`init`, on synthetic projects."""

import subprocess
from pathlib import Path

import pytest
import yaml
from action_runner import lint
from stored import write

import logscan
from logscan.adopt.workflows import Yaml12
from logscan.config import load_config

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
